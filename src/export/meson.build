sources += files(
  'collapsed.c',
  'exporter.c',
)

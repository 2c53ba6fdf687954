sources += files(
  'info.c',
)

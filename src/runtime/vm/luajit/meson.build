sources += files(
  'luajit.c',
  'source.c',
)

sources += files(
  'fit.c',
  'loader.c',
  'mapper.c',
  'names.c',
)

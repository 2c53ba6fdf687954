sources += files(
  'filter.c',
  'health.c',
  'measure.c',
  'path.c',
  'pattern.c',
  'profile.c',
  'read.c',
)

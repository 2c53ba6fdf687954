sources += files(
  'diff.c',
  'filter.c',
  'health.c',
  'measure.c',
  'path.c',
  'pattern.c',
  'profile.c',
  'programs.c',
  'read.c',
  'resolver.c',
  'tally.c',
  'window.c',
)

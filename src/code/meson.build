sources += files(
  'code.c',
  'evidence.c',
  'extent.c',
  'function.c',
  'match.c',
  'tier.c',
  'timeline.c',
  'verdict.c',
)

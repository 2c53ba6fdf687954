sources += files(
  'code.c',
  'evidence.c',
  'function.c',
  'match.c',
  'tier.c',
  'timeline.c',
  'verdict.c',
)

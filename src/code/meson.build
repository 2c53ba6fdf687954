sources += files(
  'code.c',
  'evidence.c',
  'function.c',
  'tier.c',
)

sources += files(
  'code.c',
  'code_map.c',
  'evidence.c',
  'extent.c',
  'function.c',
  'match.c',
  'range_cache.c',
  'tier.c',
  'verdict.c',
)

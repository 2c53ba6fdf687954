sources += files(
  'code.c',
  'code_map.c',
  'evidence.c',
  'extent.c',
  'flow_graph.c',
  'function.c',
  'inlining.c',
  'match.c',
  'range_cache.c',
  'script.c',
  'tier.c',
  'verdict.c',
)

sources += files(
  'gzip.c',
  'jitdump.c',
  'perf_map.c',
  'protobuf.c',
)

sources += files(
  'dialect.c',
  'follow.c',
  'jitdump/dump.c',
  'jitdump/jitdump.c',
  'jitdump/load.c',
  'jitdump/stamps.c',
  'launch_setup.c',
  'perf_map/perf_map.c',
  'runtime.c',
)

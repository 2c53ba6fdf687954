sources += files(
  'dialect.c',
  'follow.c',
  'gdb_jit/gdb_jit.c',
  'gdb_jit/registry.c',
  'jitdump/details.c',
  'jitdump/dump.c',
  'jitdump/jitdump.c',
  'jitdump/listing.c',
  'jitdump/load.c',
  'jitdump/preallocated.c',
  'jitdump/stamps.c',
  'launch_setup.c',
  'libjitsight/libjitsight.c',
  'libjitsight/waker.c',
  'perf_map/perf_map.c',
  'runtime.c',
)

subdir('hotspot')

subdir('python')

subdir('v8')

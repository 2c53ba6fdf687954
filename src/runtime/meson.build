sources += files(
  'dialect.c',
  'dotnet/dialect.c',
  'dotnet/dotnet.c',
  'dotnet/ipc.c',
  'erlang/erlang.c',
  'erlang/module.c',
  'follow.c',
  'gdb_jit/gdb_jit.c',
  'gdb_jit/registry.c',
  'hints/hints.c',
  'jitdump/details.c',
  'jitdump/dump.c',
  'jitdump/jitdump.c',
  'jitdump/listing.c',
  'jitdump/load.c',
  'jitdump/preallocated.c',
  'jitdump/stamps.c',
  'julia/julia.c',
  'launch_log.c',
  'launch_setup.c',
  'libjitsight/libjitsight.c',
  'libjitsight/waker.c',
  'luajit/luajit.c',
  'luajit/source.c',
  'mono/mono.c',
  'mono/pending.c',
  'perf_map/perf_map.c',
  'php/php.c',
  'pypy/pypy.c',
  'pypy/trace_log.c',
  'ration.c',
  'runtime.c',
)

subdir('hotspot')

subdir('python')

subdir('ruby')

subdir('v8')

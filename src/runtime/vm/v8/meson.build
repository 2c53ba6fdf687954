sources += files(
  'body.c',
  'builtins.c',
  'cache.c',
  'call_sites.c',
  'heap.c',
  'isolate.c',
  'layout.c',
  'positions.c',
  'script.c',
  'step.c',
  'v8.c',
  host_machine.cpu_family() + '.c',
)

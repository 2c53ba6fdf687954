sources += files(
  'blob.c',
  'code_cache.c',
  'hotspot.c',
  'layout.c',
  'method.c',
  'names.c',
  'objects.c',
  'routines.c',
  'scopes.c',
  'tenure.c',
  'threads.c',
  'vm.c',
  'vmstructs.c',
  'walker.c',
)

subdir(host_machine.cpu_family())

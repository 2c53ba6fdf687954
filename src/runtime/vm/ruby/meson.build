sources += files(
  'capture.c',
  'classes.c',
  'gvl.c',
  'layout.c',
  'machine.c',
  'names.c',
  'objects.c',
  'ruby.c',
  'stack.c',
  'threads.c',
  host_machine.cpu_family() + '.c',
)

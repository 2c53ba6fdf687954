sources += files('source.c')

if host_machine.cpu_family() == 'x86_64'
  sources += files(
    'capture.c',
    'definitions.c',
    'functions.c',
    'interpreter.c',
    'luajit.c',
    'modules.c',
    'names.c',
    'objects.c',
    'snapshots.c',
    'source_files.c',
    'stack.c',
    'threads.c',
    'top.c',
    'traces.c',
  )
else
  sources += files('other_cpu.c')
endif

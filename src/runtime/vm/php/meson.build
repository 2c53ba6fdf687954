sources += files(
  'announced.c',
  'capture.c',
  'compiled.c',
  'frames.c',
  'functions.c',
  'layout.c',
  'machine.c',
  'php.c',
  'placing.c',
  host_machine.cpu_family() + '.c',
)

sources += files(
  'frames.c',
  'layout.c',
  'objects.c',
  'python.c',
  'threads.c',
)

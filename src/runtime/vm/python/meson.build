sources += files(
  'capture.c',
  'dicts.c',
  'frames.c',
  'gil.c',
  'layout.c',
  'objects.c',
  'python.c',
  'thread_names.c',
  'threads.c',
)

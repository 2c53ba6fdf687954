sources += files(
  'deadlocks.c',
  'json.c',
  'reading.c',
  'stacks.c',
  'text.c',
  'thread_dump.c',
  'unmounted.c',
)

sources += files(
  'alloc.c',
  'buffer.c',
  'error.c',
  'file.c',
  'hash.c',
  'intern.c',
  'json.c',
  'map.c',
  'queue.c',
  'shared.c',
  'text.c',
  'vec.c',
)

sources += files(
  'chunk.c',
  'last_use.c',
  'positions.c',
  'recording.c',
  'repeats.c',
  'sample_order.c',
  'writer.c',
)

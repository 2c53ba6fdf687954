sources += files(
  'chunk.c',
  'recording.c',
  'repeats.c',
  'writer.c',
)

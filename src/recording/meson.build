sources += files(
  'chunk.c',
  'recording.c',
  'writer.c',
)

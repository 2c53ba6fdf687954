sources += files(
  'mapped_file.c',
  'memory.c',
  'moved_text.c',
  'process.c',
)

sources += files(
  'mapped_file.c',
  'memory.c',
  'process.c',
)

sources += files(
  'base64.c',
  'dwarf_lines.c',
  'dwarf_unwind.c',
  'elf_pack.c',
  'gzip.c',
  'jitdump.c',
  'perf_data.c',
  'perf_data_read.c',
  'perf_data_write.c',
  'perf_map.c',
  'protobuf.c',
  'zip.c',
)

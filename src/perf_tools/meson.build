sources += files(
  'code_list.c',
  'inject/elf_files.c',
  'inject/inject.c',
  'inject/mmap_plan.c',
  'inject/patch_records.c',
  'inject/process_code.c',
  'inject/spool.c',
  'inspect/inspect.c',
  'inspect/inspect_jitdump.c',
  'map/snapshot.c',
  'map/snapshot_encode.c',
  'map/snapshot_install.c',
)

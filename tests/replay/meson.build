replay_sources = files('print_stacks.c', 'sparse_memory.c')
test_programs += executable(
  'replay', 'replay.c', 'function_count.c', 'throughput.c', replay_sources, dependencies: core, build_by_default: false,
  link_args: '-Wl,--wrap=function_create,--wrap=function_create_with_signature,--wrap=function_drop',
)

# capture sees what is read by standing in for these.
watched = [
  'cfi_find', 'image_cfi', 'image_find_bytes', 'image_find_section', 'image_find_symbol', 'image_function_bounds',
  'image_read', 'image_symbol_at', 'image_visit_symbols', 'sample_read_stack',
]
test_programs += executable(
  'capture', 'capture.c', 'elf_excerpt.c', replay_sources, dependencies: core, build_by_default: false,
  link_args: '-Wl,--wrap=' + ',--wrap='.join(watched),
)

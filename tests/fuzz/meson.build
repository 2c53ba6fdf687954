fuzzer = declare_dependency(dependencies: core, link_args: '-fsanitize=fuzzer')
fuzzers = [
  executable('recording', 'recording_fuzz.c', dependencies: fuzzer),
  executable('instructions', 'instructions_fuzz.c', dependencies: fuzzer),
  executable('wasm_names', 'wasm_names_fuzz.c', dependencies: fuzzer),
  executable('command_line', 'command_line_fuzz.c', dependencies: fuzzer),
  executable('compact_sample', 'compact_sample_fuzz.c', dependencies: fuzzer),
  executable('gc_log', 'gc_log_fuzz.c', dependencies: fuzzer),
  executable('lua_source', 'lua_source_fuzz.c', dependencies: fuzzer),
  executable('source_map', 'source_map_fuzz.c', dependencies: fuzzer),
  executable('memory', 'memory_fuzz.c', dependencies: fuzzer, link_args: '-Wl,--wrap=memory_open'),
]

# The pid is that of tests/support/jitfiles.py.
foreach name, file : { 'perf_data': 'perf.data', 'jitdump': 'jit-4200001.dump', 'perf_map': 'perf-4200001.map' }
  fuzzers += executable(name, 'perf_files_fuzz.c', dependencies: fuzzer, c_args: '-DFUZZED_FILE="@0@"'.format(file))
endforeach
alias_target('fuzzers', fuzzers)

libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('bpf'))
clang = find_program('clang', native: true, required: get_option('bpf'))
if libbpf.found() and clang.found()
  # The kernel's headers for the host, which a BPF target does not search by itself.
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  sys_root = meson.get_external_property('sys_root', '')
  libraries += libbpf
  foreach name : ['sample_filter', 'witness']
    object = custom_target(
      input: name + '.bpf.c',
      output: name + '.bpf.o',
      depend_files: ['compact_sample.bpf.h', 'compact_sample.h', 'witness_entry.h'],
      command: [
        clang, '-target', 'bpf', '-O2', '-g', '-Wall', '-Werror', '-fdebug-prefix-map=' + meson.project_build_root() + '=.',
        '-D__TARGET_ARCH_' + {'x86_64': 'x86', 'aarch64': 'arm64'}[host_machine.cpu_family()],
        '--sysroot=' + sys_root, '-idirafter', sys_root + '/usr/include' / multiarch,
        '-I', '@SOURCE_ROOT@/src', '-c', '@INPUT@', '-o', '@OUTPUT@',
      ],
    )
    sources += files(name + '.c')
    sources += custom_target(
      input: object,
      output: name + '_object.c',
      command: [find_program('../../../scripts/embed-bytes'), name + '_object', '@INPUT@'],
      capture: true,
    )
  endforeach
else
  missing += 'BPF'
  sources += files('sample_filter_none.c', 'witness_none.c')
endif

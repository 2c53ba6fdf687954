# jitsight carries this agent within itself. It takes none of the project's flags, since a sanitizer or a hardening
# option would make it need a libc.
if has_agent
  recompile_agent = custom_target(
    input: 'agent.c',
    output: 'recompile-agent.so',
    depend_files: '../../src/runtime/vm/hotspot/recompile/agent_request.h',
    command: [
      cc.cmd_array(), '-std=gnu11', '-Os', '-Wall', '-Wextra', get_option('werror') ? '-Werror' : [], agent_flags,
      '-fPIC', '-fno-stack-protector', '-shared', '-nostdlib', '-Wl,-z,defs,-z,noexecstack,--hash-style=both',
      '--sysroot=' + meson.get_external_property('sys_root', '/'), '-I', '@SOURCE_ROOT@/src',
      '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  recompile_agent_source = custom_target(
    input: recompile_agent,
    output: 'recompile_agent.c',
    command: [find_program('../../scripts/embed-bytes'), 'recompile_agent', '@INPUT@'],
    capture: true,
  )

  # Never built: it gives clang-tidy and editors the file's flags.
  static_library(
    'recompile-agent', 'agent.c', include_directories: '../../src', c_args: agent_flags, build_by_default: false,
  )
else
  recompile_agent_source = files('none.c')
endif

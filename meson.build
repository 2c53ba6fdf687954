project(
  'jitsight', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla', '-Wformat=2', '-Wno-format-nonliteral',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

# A layer that wants an optional library adds it to `libraries`, or its name to `missing`.
config = configuration_data()
missing = []
libraries = [
  dependency('threads'),
  dependency('json-c'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('libxxhash'),
  dependency('libzstd'),
  dependency('nettle'),
  dependency('zlib'),
  cc.find_library('iberty'),
  cc.find_library('m'),
]

subdir('web')
subdir('agents/jvmti')
subdir('agents/recompile')
subdir('src')
jitsight = executable('jitsight', cli_sources, dependencies: core, install: true)

# What JITs link or load. The two adapters carry the library within them, so that each can be copied alone.
# None may be unloaded, for they leave fork handlers and a thread behind.
subdir('lib')
export_only = '-Wl,-z,nodelete,--version-script='
libjitsight = shared_library(
  'jitsight', link_whole: libjitsight_static, soversion: 1, install: true,
  link_args: export_only + libjitsight_symbols, link_depends: libjitsight_symbols,
)
shared_library(
  'opagent', opagent_sources, include_directories: lib_include, link_with: libjitsight_static, soversion: 1,
  link_args: export_only + libopagent_symbols, link_depends: libopagent_symbols,
  install: true, install_dir: get_option('libdir') / 'jitsight',
)
if has_agent
  shared_library(
    'jitsight-jvmti', agent_sources, include_directories: lib_include, c_args: agent_flags,
    link_with: libjitsight_static, link_args: export_only + agent_symbols, link_depends: agent_symbols, install: true,
  )
endif
import('pkgconfig').generate(libjitsight, description: 'Tells profilers about generated code', libraries_private: '-pthread')
libjitsight_dependency = declare_dependency(
  link_with: libjitsight, include_directories: public_include, dependencies: dependency('threads'),
)

subdir('packaging')
subdir('examples')
subdir('bench')
subdir('tests')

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
  dependency('libdw'),
  dependency('libelf'),
  dependency('libxxhash'),
  dependency('libzstd'),
  dependency('zlib'),
  cc.find_library('iberty'),
  cc.find_library('m'),
]

subdir('src')
jitsight = executable('jitsight', cli_sources, dependencies: core, install: true)

subdir('tests')

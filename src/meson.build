# In the order of the layers: a folder includes only those before it. docs/dev/architecture.md says why.
layers = [
  'base', 'arch', 'format', 'os', 'source', 'code', 'source_map', 'native', 'process', 'capture', 'unwind', 'runtime',
  'recording', 'convert', 'perf_tools', 'profile', 'view', 'export', 'record', 'dump', 'cli',
]

sources = []
foreach layer : layers
  subdir(layer)
endforeach

config.set_quoted('JITSIGHT_VERSION', meson.project_version())
config.set_quoted('JITSIGHT_FEATURES', missing.length() > 0 ? ' (built without @0@)'.format(', '.join(missing)) : '')
configure_file(output: 'config.h', configuration: config)

src_include = include_directories('.')
core = declare_dependency(
  link_with: static_library('core', sources, include_directories: src_include, dependencies: libraries),
  include_directories: src_include,
  dependencies: libraries,
)

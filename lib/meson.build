# The shared objects are declared in the top meson.build, which puts them at the top of the build folder.
public_include = include_directories('../include')
lib_include = [public_include, src_include]
lib_sources = files('dump.c', 'dump_file.c', 'jitsight.c', 'map_file.c', 'records.c', 'wake_server.c')
opagent_sources = files('opagent.c')
libjitsight_symbols = meson.current_source_dir() / 'libjitsight.sym'
libopagent_symbols = meson.current_source_dir() / 'libopagent.sym'

libjitsight_static = static_library(
  'jitsight', lib_sources,
  include_directories: lib_include, dependencies: dependency('threads'), pic: true, install: true,
)

install_headers('../include/jitsight.h')
# Out of the way of OProfile's own.
install_headers('../include/opagent.h', subdir: 'jitsight')

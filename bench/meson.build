executable(
  'announce', 'announce.c',
  include_directories: src_include, dependencies: libjitsight_dependency, build_by_default: false,
)

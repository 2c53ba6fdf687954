executable(
  'announce', 'announce.c',
  include_directories: src_include, dependencies: libjitsight_dependency, build_by_default: false,
)
inlining_score = executable('inlining', 'inlining.c', dependencies: core, build_by_default: false)
executable('lengthen', 'lengthen.c', dependencies: core, build_by_default: false)

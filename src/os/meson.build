sources += files(
  'cgroup.c',
  'cpus.c',
  'descriptors.c',
  'proc.c',
  'task.c',
  'time_namespace.c',
)

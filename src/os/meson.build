sources += files(
  'cgroup.c',
  'descriptors.c',
  'proc.c',
  'task.c',
  'time_namespace.c',
)

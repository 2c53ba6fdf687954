sources += files(
  'cgroup.c',
  'proc.c',
  'task.c',
)

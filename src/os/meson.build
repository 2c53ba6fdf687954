sources += files(
  'cgroup.c',
  'command_line.c',
  'cpus.c',
  'descriptors.c',
  'proc.c',
  'process_files.c',
  'task.c',
  'time_namespace.c',
  'tracepoint.c',
)

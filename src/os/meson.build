sources += files(
  'cgroup.c',
  'command_line.c',
  'cpus.c',
  'descriptors.c',
  'enclosing_cgroup.c',
  'java_arguments.c',
  'proc.c',
  'process_files.c',
  'process_name.c',
  'task.c',
  'time_namespace.c',
  'tracepoint.c',
)

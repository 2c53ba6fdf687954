cli_sources = files(
  'annotate.c',
  'command.c',
  'destination.c',
  'diff.c',
  'display.c',
  'export.c',
  'info.c',
  'inject.c',
  'input.c',
  'inspect.c',
  'main.c',
  'map.c',
  'merge.c',
  'output.c',
  'record.c',
  'record_options.c',
  'report.c',
  'screen.c',
  'stop_signals.c',
  'top.c',
)

libraries += dependency('ncursesw', include_type: 'system')

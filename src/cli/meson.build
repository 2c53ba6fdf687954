cli_sources = files(
  'annotate.c',
  'command.c',
  'diff.c',
  'display.c',
  'export.c',
  'info.c',
  'input.c',
  'inspect.c',
  'main.c',
  'merge.c',
  'output.c',
  'report.c',
)

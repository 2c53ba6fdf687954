cli_sources = files(
  'command.c',
  'export.c',
  'info.c',
  'input.c',
  'inspect.c',
  'main.c',
  'output.c',
)

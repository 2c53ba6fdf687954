cli_sources = files(
  'command.c',
  'export.c',
  'info.c',
  'input.c',
  'main.c',
  'output.c',
)

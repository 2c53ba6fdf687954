sources += files(
  'inspect.c',
  'inspect_jitdump.c',
)

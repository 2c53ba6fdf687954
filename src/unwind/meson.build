sources += files(
  'analysis.c',
  'discovery.c',
  'frame.c',
  'generated.c',
  'step.c',
  'unwinder.c',
  'walk.c',
)

sources += files(
  'frame.c',
  'step.c',
  'unwinder.c',
  'walk.c',
)

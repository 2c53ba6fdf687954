sources += files(
  'analysis.c',
  'discovery.c',
  'frame.c',
  'frame_setup.c',
  'generated.c',
  'interleave.c',
  'step.c',
  'unwinder.c',
  'walk.c',
)

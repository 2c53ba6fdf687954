sources += files(
  'health.c',
  'profile.c',
)

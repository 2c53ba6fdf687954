sources += files(
  'perf_decode.c',
)

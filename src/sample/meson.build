sources += files(
  'batch.c',
  'perf_decode.c',
  'perf_drain.c',
  'perf_events.c',
  'perf_ring.c',
  'perf_sampler.c',
  'proc.c',
)

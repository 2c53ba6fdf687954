sources += files(
  'claim_filter.c',
  'converter.c',
  'perf_import.c',
  'perf_playback.c',
  'process_proc.c',
  'process_samples.c',
  'process_state.c',
  'process_threads.c',
  'process_virtual.c',
  'record_batch.c',
  'symbolizer.c',
)

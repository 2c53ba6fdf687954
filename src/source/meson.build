sources += files(
  'event.c',
  'event_batch.c',
  'perf/cgroup_members.c',
  'perf/decode.c',
  'perf/events.c',
  'perf/perf_sampler.c',
  'perf/ring.c',
  'perf/ring_reader.c',
  'perf/ring_set.c',
  'perf/target_events.c',
  'perf_data/build_cache.c',
  'perf_data/record_sorter.c',
  'ptrace/handoff.c',
  'ptrace/proc_poll.c',
  'ptrace/proc_poll_changes.c',
  'ptrace/stop_round.c',
  'ptrace/stop_sampler.c',
  'ptrace/tracer.c',
  'sampler.c',
  'stream.c',
)

subdir('bpf')

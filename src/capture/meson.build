sources += files(
  'capturer.c',
  'native_locks.c',
  'plan.c',
  'read_cache.c',
  'thread_plans.c',
)

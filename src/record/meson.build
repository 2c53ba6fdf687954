sources += files(
  'checkup.c',
  'child.c',
  'findings.c',
  'journal.c',
  'ledger.c',
  'recorder.c',
  'scribe.c',
  'space.c',
  'space_samples.c',
  'space_threads.c',
  'tracker.c',
)

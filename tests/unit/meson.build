# Each NAME_test.c is a cmocka program, which conftest.py runs.
unit_tests = [
  'a64',
  'base',
  'cache',
  'capture_pace',
  'code_map',
  'command_line',
  'disasm',
  'duty_cycle',
  'findings',
  'inlining',
  'level_off',
  'lock_look',
  'long_recording',
  'name_parser',
  'namesakes',
  'off_cpu',
  'recording',
  'source_map',
  'streams',
  'thinning',
  'thread_plans',
  'tlab_credit',
  'verdict',
  'views',
  'v8',
]

foreach name : unit_tests
  test_programs += executable(name + '_test', name + '_test.c', dependencies: [core, cmocka], build_by_default: false)
endforeach
if cpu == 'aarch64'
  test_programs += executable('frames_test', 'aarch64/frames_test.c', dependencies: [core, cmocka], build_by_default: false)
else
  test_programs += executable('emulator_test', 'x86_64/emulator_test.c', dependencies: [core, cmocka], build_by_default: false)
endif

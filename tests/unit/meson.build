# Each NAME_test.c is a cmocka program, which conftest.py runs.
unit_tests = [
  'base',
  'disasm',
  'recording',
  'timeline',
  'verdict',
  'views',
  'v8',
]

foreach name : unit_tests
  test_programs += executable(name + '_test', name + '_test.c', dependencies: [core, cmocka], build_by_default: false)
endforeach

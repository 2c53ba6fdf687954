if get_option('fuzzers')
  subdir('fuzz')
endif

cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

test_programs = [inlining_score]
foreach name : ['made_up_events', 'made_up_profile', 'made_up_stacks']
  test_programs += executable(name, 'support' / name + '.c', dependencies: core, build_by_default: false)
endforeach
subdir('unit')
subdir('replay')
alias_target('test-programs', test_programs)

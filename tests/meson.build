if get_option('fuzzers')
  subdir('fuzz')
endif

cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

test_programs = [inlining_score]
test_programs += executable('made_up_profile', 'support/made_up_profile.c', dependencies: core, build_by_default: false)
subdir('unit')
subdir('replay')
alias_target('test-programs', test_programs)

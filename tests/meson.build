cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

test_programs = []
subdir('unit')
alias_target('test-programs', test_programs)

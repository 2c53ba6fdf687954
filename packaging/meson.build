datadir = get_option('datadir')
install_subdir('../docs', strip_directory: true, install_dir: datadir / 'doc/jitsight', install_tag: 'doc')

# systemd does not look in a libdir such as lib64.
configure_file(
  input: 'jitsight.service.in',
  output: 'jitsight.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)

# The rest is made from jitsight's own help, so the build must be able to run it.
if meson.is_cross_build()
  subdir_done()
endif
generate = [find_program('python3'), '-B', files('generate.py')]

custom_target(
  'completions',
  output: ['jitsight', '_jitsight'],
  command: [generate, 'completions', '@OUTDIR@', jitsight],
  depend_files: ['command_help.py', 'completions.py', 'jitsight.bash', 'jitsight.zsh'],
  install: true,
  install_dir: [datadir / 'bash-completion/completions', datadir / 'zsh/site-functions'],
)

if find_program('scdoc', required: get_option('man')).found()
  man_pages = ['jitsight.1']
  foreach line : import('fs').read('../src/cli/commands.def').split('\n')
    if line.startswith('COMMAND(')
      man_pages += 'jitsight-@0@.1'.format(line.split('(')[1].split(')')[0])
    endif
  endforeach
  custom_target(
    'man-pages',
    output: man_pages,
    command: [generate, 'man', '@OUTDIR@', jitsight],
    depend_files: ['command_help.py', 'man_pages.py', 'jitsight.1.scd'],
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif

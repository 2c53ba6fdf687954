sources += files(
  'archive.c',
  'credentials.c',
  'protocol.c',
  'pusher.c',
  'series.c',
)

libcurl = dependency('libcurl', version: '>= 7.66', required: get_option('curl'), include_type: 'system')
if libcurl.found()
  libraries += [libcurl.partial_dependency(compile_args: true, includes: true), cc.find_library('dl')]
  sources += files('http_curl.c')
else
  missing += 'push'
  sources += files('http_none.c')
endif

sources += files(
  'child.c',
  'descendants.c',
  'doctor.c',
  'process_list.c',
  'push/credentials.c',
  'push/protocol.c',
  'push/pusher.c',
  'push/series.c',
  'push/slices.c',
  'push/upload.c',
  'recorder.c',
  'rotation.c',
  'sampler_choice.c',
  'shutdown.c',
  'writer_thread.c',
)

libcurl = dependency('libcurl', version: '>= 7.66', required: get_option('curl'), include_type: 'system')
if libcurl.found()
  libraries += [libcurl.partial_dependency(compile_args: true, includes: true), cc.find_library('dl')]
  sources += files('push/http_curl.c')
else
  missing += 'push'
  sources += files('push/http_none.c')
endif

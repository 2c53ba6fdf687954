sources += files(
  'collapsed.c',
  'exporter.c',
  'firefox.c',
  'firefox_markers.c',
  'flame_tree.c',
  'html.c',
  'html_code.c',
  'html_findings.c',
  'otlp.c',
  'overlay.c',
  'owner.c',
  'pprof.c',
  'sample_group.c',
  'speedscope.c',
  'svg.c',
  'used.c',
)
sources += viewer_page

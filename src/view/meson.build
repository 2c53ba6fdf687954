sources += files(
  'annotate.c',
  'annotate_json.c',
  'annotate_listing.c',
  'browser.c',
  'call_tree.c',
  'diff_table.c',
  'info.c',
  'jit.c',
  'layout.c',
  'page.c',
  'processes.c',
  'report.c',
)

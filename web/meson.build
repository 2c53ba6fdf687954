# Each script comes after those that it imports.
viewer_scripts = files(
  'data.js', 'dom.js', 'format.js', 'theme.js', 'profile.js', 'selection.js', 'search.js', 'tree.js', 'flame.js',
  'table.js', 'tiers.js', 'markers.js', 'marker_lane.js', 'timeline.js', 'detail.js', 'comparison.js', 'filters.js',
  'events.js', 'findings.js', 'summary.js', 'main.js',
)

viewer_page = custom_target(
  input: ['page.html', 'style.css', viewer_scripts],
  output: 'viewer_page.c',
  command: [find_program('../scripts/embed-viewer'), '@INPUT@'],
  capture: true,
)

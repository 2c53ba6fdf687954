# Each script comes after those that it imports.
viewer_scripts = files(
  'data.js', 'dom.js', 'format.js', 'theme.js', 'profile.js', 'view.js', 'view_text.js', 'address.js',
  'stacks.js', 'frames.js', 'sample_filter.js', 'selection.js', 'search.js', 'tree.js', 'own_code.js', 'scene.js',
  'cells.js', 'table.js', 'painter.js', 'legend.js', 'tiers.js', 'comparison.js',
  'flame_layout.js', 'flame_labels.js', 'flame.js',
  'markers.js', 'marker_lane.js', 'compilations.js', 'timeline.js',
  'calls.js', 'code_rows.js', 'source.js', 'instructions.js', 'detail.js',
  'filters.js', 'events.js', 'frame_switch.js', 'search_box.js', 'hiding.js', 'sidebar.js',
  'findings.js', 'summary.js', 'main.js',
)

viewer_page = custom_target(
  input: ['page.html', 'style.css', viewer_scripts],
  output: 'viewer_page.c',
  command: [find_program('../scripts/embed-viewer'), '@INPUT@'],
  capture: true,
)

sources += files(
  'info.c',
  'listing.c',
  'source.c',
)

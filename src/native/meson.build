sources += files(
  'cfi.c',
  'debug_file.c',
  'debug_info.c',
  'demangle.c',
  'expression.c',
  'function_starts.c',
  'image.c',
  'image_code.c',
  'kernel.c',
  'plt.c',
  'rebuild.c',
  'symbols.c',
)

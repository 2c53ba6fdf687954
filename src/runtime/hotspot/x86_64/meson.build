sources += files('frames.c', 'lookahead.c')

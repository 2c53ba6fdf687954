sources += files('php.c')

kernel_sources += files('jpeg.c')
kernel_needs += dependency('libturbojpeg', version: '>=2.1')

subdir('kernels')
subdir('unit')

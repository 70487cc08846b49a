subdir('kernels')
subdir('unit')
subdir('fuzz')

subdir('kernels')
subdir('support')
subdir('unit')
subdir('fuzz')

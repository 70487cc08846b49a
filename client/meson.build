subdir('c')
subdir('examples')

sources = files(
  'cache.c')
needs = [modules['base'], kernels]

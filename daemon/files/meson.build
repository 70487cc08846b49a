sources = files(
  'access_log.c', 'digest.c', 'file.c', 'io.c', 'root.c', 'saved.c', 'search.c', 'watch.c',
  'writers.c')
needs = [modules['base'], kernels]

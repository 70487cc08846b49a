sources = files(
  'arena.c', 'log.c', 'names.c', 'output.c', 'text.c')
needs = [proto]

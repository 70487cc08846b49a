sources = files(
  'arena.c', 'log.c', 'names.c', 'text.c')
needs = [proto]

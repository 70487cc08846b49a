sources = files(
  'arena.c', 'log.c', 'names.c', 'output.c', 'pen.c', 'text.c')
needs = [proto, jansson]

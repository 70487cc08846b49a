sources = files(
  'arena.c', 'host.c', 'log.c', 'names.c', 'output.c', 'pen.c', 'text.c')
needs = [proto, jansson]

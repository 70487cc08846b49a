sources = files(
  'arena.c', 'file_calls.c', 'identity.c', 'log.c', 'names.c', 'output.c', 'pen.c',
  'select.c', 'text.c')
needs = [proto, jansson, xxhash]

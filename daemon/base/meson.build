sources = files(
  'arena.c', 'atomic_file.c', 'file_calls.c', 'identity.c', 'log.c', 'names.c', 'naming.c',
  'packer.c', 'select.c', 'string_builder.c', 'text.c')
needs = [proto, jansson, xxhash, libraries['libutf8proc']]

sources = files(
  'columns.c', 'images.c', 'items.c', 'kinds.c', 'outputs.c', 'reader.c', 'spec.c', 'stages.c',
  'streams.c')
needs = [modules['base'], dependency('yaml-0.1')]

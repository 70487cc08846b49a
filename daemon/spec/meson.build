sources = files(
  'columns.c', 'document.c', 'doubts.c', 'extent.c', 'images.c', 'items.c', 'kinds.c', 'layouts.c',
  'merges.c', 'ops.c', 'outputs.c', 'reader.c', 'spec.c', 'stages.c', 'strays.c', 'streams.c',
  'validation.c')
needs = [modules['base'], kernels, xxhash, libraries['yaml-0.1']]

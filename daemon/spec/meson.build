sources = files(
  'columns.c', 'doubts.c', 'layouts.c', 'outputs.c', 'spec.c', 'validation.c',
  'parser/document.c', 'parser/extent.c', 'parser/images.c', 'parser/items.c', 'parser/merges.c',
  'parser/outputs.c', 'parser/parse.c', 'parser/reader.c', 'parser/stages.c', 'parser/streams.c')
needs = [modules['base'], kernels, xxhash, libraries['yaml-0.1']]

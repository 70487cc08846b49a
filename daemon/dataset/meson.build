sources = files(
  'anchors.c', 'array.c', 'episode.c', 'file.c', 'flat.c', 'index.c', 'layout.c', 'listing.c',
  'stamps.c', 'stated.c', 'store.c', 'tree.c', 'view.c', 'writer.c')
needs = [modules['spec'], modules['sampler'], kernels, jansson,
  dependency('hdf5', version: '>=1.10.7', include_type: 'system')]

sources = files(
  'anchors.c', 'array.c', 'attributes.c', 'chunk_layout.c', 'chunk_reader.c', 'chunk_rows.c',
  'chunk_writer.c', 'chunking.c', 'codec.c', 'contents.c', 'conventions.c', 'diagnosis.c',
  'episode.c', 'file.c', 'flat.c', 'groups.c', 'index.c', 'index_codec.c', 'index_key.c',
  'index_saved.c', 'intake.c', 'jpegs.c', 'layout.c', 'listing.c', 'outlet.c', 'packer.c',
  'place.c', 'plugins.c', 'reads.c', 'replica.c', 'root.c', 'row.c', 'rows.c', 'saved.c',
  'search.c', 'selection.c', 'shelf.c', 'sink.c', 'stamps.c', 'stated.c', 'store.c', 'stream.c',
  'suffix.c', 'texts.c', 'timing.c', 'trail.c', 'tree.c', 'types.c', 'vetting.c', 'view.c',
  'writer.c')
needs = [modules['spec'], modules['sampler'], kernels, jansson,
  dependency('hdf5', version: '>=1.10.7', include_type: 'system')]
foreach codec : ['blosc', 'libdeflate', 'liblzf', 'libzstd']
  needs += dependency(codec, include_type: 'system')
endforeach

# The headers in this folder are what other modules include. Its subfolders are private.
sources = files(
  'files/diagnosis.c', 'files/digest.c', 'files/file.c', 'files/root.c', 'files/saved.c',
  'files/search.c',
  'files/journal.c', 'files/watch.c', 'files/writers.c', 'streams/pictures.c',
  'virtual/cache.c', 'virtual/mappings.c', 'virtual/rows.c', 'virtual/selections.c',
  'virtual/sources.c',
  'hdf5/access_log.c', 'hdf5/array.c', 'hdf5/array_rows.c', 'hdf5/library.c', 'hdf5/plugins.c',
  'hdf5/read_driver.c', 'hdf5/store.c', 'hdf5/texts.c', 'hdf5/tree.c', 'hdf5/types.c',
  'chunks/cache.c', 'chunks/codec.c', 'chunks/geometry.c', 'chunks/properties.c', 'chunks/reader.c',
  'chunks/rows.c', 'chunks/vetting.c',
  'layouts/contents.c', 'layouts/conventions.c', 'layouts/doubts.c', 'layouts/environment.c',
  'layouts/flat.c', 'layouts/groups.c', 'layouts/layout.c', 'layouts/markers.c',
  'layouts/patterns.c', 'layouts/place.c', 'layouts/stated.c', 'layouts/suffix.c',
  'layouts/suspects.c', 'layouts/time_axis.c', 'layouts/whole_file.c',
  'rules/frames.c', 'rules/gaps.c', 'rules/naming.c', 'rules/purposes.c',
  'rules/evidence.c', 'rules/kinds.c', 'rules/spans.c', 'rules/traits.c', 'streams/marks.c',
  'index/judging.c', 'index/padding.c', 'index/recognition.c',
  'streams/cells.c', 'streams/jpegs.c', 'streams/reads.c', 'streams/row.c', 'streams/stamps.c',
  'streams/stream.c', 'streams/timing.c', 'streams/view.c',
  'index/anchors.c', 'index/codec.c', 'index/episode.c', 'index/files.c', 'index/holdout.c',
  'index/idle_settings.c', 'index/index.c', 'index/key.c', 'index/listing.c', 'index/packer.c',
  'index/duplicates.c', 'index/outliers.c', 'index/rates.c', 'index/reuse.c', 'index/shapes.c',
  'writing/attributes.c', 'writing/chunk_writer.c', 'writing/replica.c', 'writing/sink.c',
  'writing/write_driver.c', 'writing/writer.c')
needs = [modules['spec'], modules['sampler'], kernels, jansson, libraries['hdf5']]
foreach codec : ['blosc', 'libdeflate', 'liblzf', 'libzstd']
  needs += libraries[codec]
endforeach

optional_filters = []
built_filters = configuration_data()
lz4 = libraries['liblz4']
blosc2 = libraries['blosc2']
foreach filter, its_libraries : {'lz4': [lz4], 'blosc2': [blosc2], 'bitshuffle': [lz4, blosc2]}
  if its_libraries[0].found() and its_libraries[-1].found()
    optional_filters += filter
    built_filters.set('RC_HAVE_' + filter.to_upper(), true)
    sources += files('chunks/@0@.c'.format(filter))
    needs += its_libraries
  endif
endforeach
configure_file(output: 'built_filters.h', configuration: built_filters)

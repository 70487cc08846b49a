sources = files(
  'array.c', 'container.c', 'episodes.c', 'row.c', 'store.c', 'table.c',
  'chunks/cache.c', 'chunks/filter.c', 'chunks/geometry.c', 'chunks/reader.c',
  'hdf5/array.c', 'hdf5/chunk_source.c', 'hdf5/container.c', 'hdf5/diagnosis.c', 'hdf5/handles.c',
  'hdf5/library.c', 'hdf5/locator.c', 'hdf5/plugins.c', 'hdf5/properties.c', 'hdf5/read_driver.c',
  'hdf5/tree.c', 'hdf5/types.c',
  'hdf5/virtual/cache.c', 'hdf5/virtual/mappings.c', 'hdf5/virtual/rows.c',
  'hdf5/virtual/selections.c',
  'hdf5/writing/copy.c', 'hdf5/writing/output_file.c', 'hdf5/writing/sink.c',
  'hdf5/writing/write_driver.c', 'hdf5/writing/writer.c',
  'layouts/contents.c', 'layouts/conventions.c', 'layouts/environment.c', 'layouts/episodes.c',
  'layouts/flat.c', 'layouts/groups.c', 'layouts/layout.c', 'layouts/listing.c',
  'layouts/location.c', 'layouts/markers.c', 'layouts/metadata.c', 'layouts/numbers.c',
  'layouts/patterns.c', 'layouts/suffix.c', 'layouts/suspects.c', 'layouts/time_axis.c',
  'layouts/tree.c')
needs = [modules['spec'], modules['files'], kernels, jansson, libraries['hdf5']]
foreach library : ['blosc', 'libdeflate', 'liblzf', 'libzstd']
  needs += libraries[library]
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

sources = files(
  'diagnostics.c',
  'index/build.c', 'index/codec.c', 'index/episode.c', 'index/files.c', 'index/holdout.c',
  'index/idle_settings.c', 'index/index.c', 'index/indexer.c', 'index/judging.c', 'index/key.c',
  'index/listing.c', 'index/outliers.c', 'index/padding.c', 'index/recognition.c',
  'rules/evidence.c', 'rules/frames.c', 'rules/gaps.c', 'rules/kinds.c', 'rules/purposes.c',
  'rules/spans.c', 'rules/traits.c',
  'streams/cells.c', 'streams/reads.c', 'streams/stamps.c', 'streams/stream.c',
  'streams/timing.c', 'streams/view.c')
needs = [modules['codecs'], modules['sampler']]

sources = files(
  'accumulator.c', 'block.c', 'cache.c', 'histogram.c', 'pass.c', 'record.c',
  'record_match.c', 'scales.c', 'statistics.c', 'stats_file.c', 'training.c')
needs = [modules['transforms']]

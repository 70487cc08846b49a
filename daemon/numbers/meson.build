sources = files(
  'census.c', 'conflicts.c', 'design.c', 'designs.c', 'line.c', 'piece.c', 'recall.c', 'record.c',
  'relative.c', 'scales.c', 'spans.c', 'statistics.c', 'stats_file.c', 'tally.c',
  'channels.c', 'histogram.c', 'training.c')
needs = [modules['dataset']]

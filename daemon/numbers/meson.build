sources = files(
  'census.c', 'channels.c', 'conflicts.c', 'design.c', 'designs.c', 'histogram.c', 'line.c',
  'piece.c', 'recall.c', 'record.c', 'record_match.c', 'relative.c', 'scales.c', 'spans.c',
  'statistics.c', 'stats_file.c', 'tally.c', 'training.c')
needs = [modules['dataset']]

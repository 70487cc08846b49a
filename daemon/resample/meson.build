sources = files(
  'column_rules.c', 'counters.c', 'dataset_list.c', 'file.c', 'file_pairs.c', 'group.c',
  'interpolator.c', 'job.c', 'passthrough.c', 'plan.c', 'recognised.c', 'record.c',
  'resample.c', 'scan.c', 'scan_result.c', 'sidecars.c', 'source.c', 'sums.c',
  'timed_episode.c', 'totals.c', 'track.c', 'writer.c')
needs = [modules['engine']]

sources = files(
  'blender.c', 'block.c', 'column_list.c', 'column_rules.c', 'conversion.c', 'counters.c', 'file.c',
  'fill.c', 'findings.c', 'flags.c', 'partners.c', 'passthrough.c', 'plan.c', 'recognised.c',
  'record.c', 'remarks.c', 'restate.c', 'run.c', 'scan.c', 'sidecars.c', 'source.c', 'sums.c',
  'targets.c', 'ticks.c', 'track.c', 'unit.c', 'verdicts.c')
needs = [modules['engine']]

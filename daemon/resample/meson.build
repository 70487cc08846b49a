sources = files(
  'blender.c', 'block.c', 'conversion.c', 'counters.c', 'course.c', 'drafts.c', 'file.c', 'fill.c',
  'findings.c', 'flags.c', 'leftovers.c', 'partners.c', 'plan.c', 'recognised.c', 'record.c',
  'remarks.c', 'restate.c', 'roster.c', 'run.c', 'scan.c', 'sidecars.c', 'source.c', 'sums.c',
  'targets.c', 'ticks.c', 'unit.c', 'verdicts.c')
needs = [modules['engine']]

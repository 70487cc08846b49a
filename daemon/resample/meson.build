sources = files(
  'blender.c', 'block.c', 'conversion.c', 'course.c', 'drafts.c', 'file.c', 'fill.c', 'leftovers.c',
  'plan.c', 'record.c', 'remarks.c', 'restate.c', 'roster.c', 'run.c', 'sidecars.c', 'source.c',
  'targets.c', 'unit.c', 'warnings.c')
needs = [modules['survey']]

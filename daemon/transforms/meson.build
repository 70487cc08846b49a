sources = files(
  'conflicts.c', 'joined_row.c', 'plan.c', 'plans.c', 'relative.c', 'spans.c')
needs = [modules['dataset']]

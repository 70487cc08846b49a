sources = files(
  'build.c', 'channels.c', 'conflicts.c', 'joined_row.c', 'plans.c', 'relative.c', 'spans.c')
needs = [modules['dataset']]

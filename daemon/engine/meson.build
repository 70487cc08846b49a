sources = files(
  'buffer.c', 'engine.c', 'feed.c', 'planner.c', 'residency.c', 'ring.c', 'schema.c', 'staging.c',
  'tuner.c')
needs = [modules['numbers'], modules['cache']]

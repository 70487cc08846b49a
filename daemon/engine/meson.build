sources = files(
  'augment.c', 'buffer.c', 'burst.c', 'cameras.c', 'dtypes.c', 'engine.c', 'feed.c',
  'feed_memory.c', 'frames.c', 'health.c', 'inputs.c', 'jpeg_cache.c', 'meter.c', 'op_arrays.c',
  'op_chain.c', 'op_runner.c', 'planner.c', 'residency.c', 'ring.c', 'rounds.c', 'schema.c',
  'precision.c', 'staging.c', 'transfer.c', 'tuner.c', 'warming.c')
needs = [modules['numbers'], modules['cache']]

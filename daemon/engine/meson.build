sources = files(
  'buffer.c', 'burst.c', 'engine.c', 'feed.c', 'feed_memory.c', 'fingerprints.c',
  'meter.c', 'ring.c', 'tuner.c',
  'frames/augment.c', 'frames/decode_passes.c', 'frames/frames.c',
  'ops/arrays.c', 'ops/chain.c', 'ops/runner.c',
  'rows/packet_shards.c', 'rows/planner.c', 'rows/residency.c', 'rows/staging.c',
  'rows/transfer.c',
  'schema/dtypes.c', 'schema/image_outputs.c', 'schema/precision.c', 'schema/schema.c')
needs = [modules['statistics'], modules['cache']]

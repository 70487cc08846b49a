test_units = executable('test_units',
  'test_cache.c', 'test_order.c', 'test_slots.c', 'test_spec.c', 'test_text.c', 'test_transfer.c',
  'test_wire.c',
  dependencies: [modules['server'], criterion])
test('units', test_units, args: ['--tap'], protocol: 'tap', suite: 'units', timeout: 300)

# For tests/threads.sh, which has no time to build all the tests.
executable('test_threads', 'test_cache.c', '../kernels/test_pool.c',
  dependencies: [modules['cache'], criterion], build_by_default: false)

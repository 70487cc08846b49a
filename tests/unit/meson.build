test_units = executable('test_units',
  'test_cache.c', 'test_host.c',
  'test_order.c', 'test_slots.c', 'test_spec.c', 'test_text.c', 'test_transfer.c',
  'test_wire.c',
  dependencies: [modules['server'], criterion])
test('units', test_units, args: ['--tap'], protocol: 'tap', suite: 'units', timeout: 300)

executable('stamp_reader', 'stamp_reader.c', dependencies: [librobocached, libdl])
shared_module('read_faults', 'read_faults.c', dependencies: libdl,
  override_options: ['b_sanitize=none'])
executable('pretend_gpu', 'pretend_gpu.c', main_source, dependencies: modules['commands'])
executable('toy_container', 'toy_container.c', main_source, dependencies: modules['commands'])
shared_library('cuda', 'mock_driver.c', soversion: '1', override_options: ['b_sanitize=none'])

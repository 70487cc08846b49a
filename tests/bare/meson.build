# For tests/threads.sh. Criterion's header here comes before the real one.
executable('test_threads', 'runner.c', '../unit/test_cache.c', '../unit/test_transfer.c',
  '../kernels/test_pool.c', dependencies: modules['engine'], build_by_default: false)

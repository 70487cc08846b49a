sources = files(
  'holdout.c', 'permutation.c', 'sampler.c')
needs = [proto, xxhash, libm]

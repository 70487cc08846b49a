test_kernels_sources = files(
  'gather_cases.c', 'harness.c', 'reference.c', 'scene.c',
  'test_backend.c', 'test_convert.c', 'test_gather.c', 'test_large.c', 'test_pool.c',
  'test_resample.c', 'test_stages.c',
  'op_reference.c', 'test_ops.c',
  'image_reference.c', 'test_decoder.c', 'test_images.c')
if have_cuda
  test_kernels_sources += files('test_cuda_guest.c')
endif

test_kernels = executable('test_kernels', test_kernels_sources,
  c_args: have_cuda ? ['-DRC_HAVE_CUDA'] : [],
  dependencies: [kernels, criterion, cuda_runtime])

# In TAP, meson counts the tests that skip for want of a GPU.
test('kernels', test_kernels, args: ['--tap'], protocol: 'tap', suite: 'kernels', timeout: 300)

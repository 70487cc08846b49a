kernel_sources = files(
  'backend.c', 'dense.c', 'pool.c',
  'cpu/backend.c', 'cpu/gather.c', 'cpu/resample.c', 'cpu/row_avx2.c', 'cpu/row_portable.c')

# cuda/ sets these, and `nvcc_command`, if it finds a toolkit.
have_cuda = false
cuda_runtime = declare_dependency()
if not get_option('cuda').disabled()
  subdir('cuda')
endif
if not have_cuda
  kernel_sources += files('cuda/absent.c')
endif

kernel_needs = [proto, threads, libm]

kernels_lib = static_library('kernels', kernel_sources,
  # At -O2 alone, GCC leaves loops of unknown length scalar.
  c_args: get_option('optimization') == '2' ? ['-O3'] : [],
  dependencies: kernel_needs + cuda_runtime,
  pic: true,
  gnu_symbol_visibility: 'hidden')
kernels = declare_dependency(link_with: kernels_lib, dependencies: kernel_needs)

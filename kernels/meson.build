kernel_sources = files(
  'backend.c', 'dense.c', 'pool.c',
  'cpu/backend.c', 'cpu/gather.c', 'cpu/resample.c', 'cpu/row_avx2.c', 'cpu/row_portable.c')
kernel_needs = [proto, threads, libm]

have_cuda = false
kernel_sources += files('cuda/absent.c')

kernels_lib = static_library('kernels', kernel_sources,
  # At -O2 alone, GCC leaves loops of unknown length scalar.
  c_args: get_option('optimization') == '2' ? ['-O3'] : [],
  dependencies: kernel_needs,
  pic: true,
  gnu_symbol_visibility: 'hidden')
kernels = declare_dependency(link_with: kernels_lib, dependencies: kernel_needs)

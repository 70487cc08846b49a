kernel_sources = files(
  'backend.c', 'dense.c', 'host.c', 'pool.c', 'trace.c',
  'cpu/backend.c', 'cpu/gather.c', 'cpu/resample.c', 'cpu/row_avx2.c', 'cpu/row_portable.c',
  'cpu/stages.c')

# cuda/ sets these, and `nvcc_command`, if it finds a toolkit.
have_cuda = false
cuda_sources = [] # below cuda/, without their ending
cuda_runtime = declare_dependency()
if not get_option('cuda').disabled()
  subdir('cuda')
endif

kernel_needs = [proto, threads, libm]
subdir('image')
subdir('ops')

if have_cuda
  foreach name : cuda_sources
    stem = name.underscorify()
    kernel_sources += custom_target(stem + '.cu', command: nvcc_command,
      input: 'cuda' / name + '.cu', output: stem + '.o', depfile: stem + '.d')
  endforeach
else
  kernel_sources += files('cuda/absent.c')
endif

kernels_lib = static_library('kernels', kernel_sources,
  # At -O2 alone, GCC leaves loops of unknown length scalar; and those with a choice in them, as
  # long as it thinks that a comparison may trap.
  c_args: (get_option('optimization') == '2' ? ['-O3'] : []) + ['-fno-trapping-math'],
  dependencies: kernel_needs + cuda_runtime,
  pic: true,
  gnu_symbol_visibility: 'hidden')
kernels = declare_dependency(link_with: kernels_lib, dependencies: kernel_needs)

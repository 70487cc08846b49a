if have_cuda
  copy_object = custom_target('copy.cu',
    input: 'copy.cu', output: 'copy.o', depfile: 'copy.d', command: nvcc_command)
  executable('bench_kernels', 'bench_kernels.c', 'gather.c', 'images.c', 'rig.c',
    copy_object, dependencies: [kernels, cuda_runtime])
endif

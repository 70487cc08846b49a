kernel_sources += files(
  'attention.c', 'elementwise.c', 'layer_norm.c', 'linear.c', 'softmax.c',
  'job.c', 'table.c', 'product.c', 'tasks.c')

if not have_cuda
  subdir_done()
endif

cuda_runtime = declare_dependency(dependencies: cuda_runtime, compile_args: '-DRC_HAVE_CUDA')
kernel_sources += files('../cuda/ops/blas.c', '../cuda/ops/run.c')

# A GPU also runs code for an earlier member of its family, so these slow-compiling kernels leave
# out the later ones.
op_targets = ['-gencode=arch=compute_@0@,code=compute_@0@'.format(archs[-1])]
foreach arch : archs
  family = (arch.to_int() / 10 * 10).to_string()
  if arch == family or family not in archs
    op_targets += '-gencode=arch=compute_@0@,code=sm_@0@'.format(arch)
  endif
endforeach

op_kernels = {}
foreach name : ['attention_mma', 'elementwise', 'layer_norm', 'linear_mma', 'softmax']
  op_kernels += {name: op_targets}
endforeach
if '90' in archs and cuda_version.to_int() >= 12030
  foreach name : ['attention_hopper', 'linear_hopper']
    op_kernels += {name: ['-gencode=arch=compute_90a,code=sm_90a']}
  endforeach
else
  kernel_sources += files('../cuda/ops/hopper_absent.c')
endif

# Without line tables and compressed, these kernels take a tenth of the room.
foreach name, targets : op_kernels
  kernel_sources += custom_target(name + '.cu', command: nvcc_base + targets + '-Xfatbin=-compress-all',
    input: '../cuda/ops' / name + '.cu', output: name + '.o', depfile: name + '.d')
endforeach

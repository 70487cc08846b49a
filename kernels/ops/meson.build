kernel_sources += files(
  'table.c',
  '../cpu/ops/attention.c', '../cpu/ops/elementwise.c', '../cpu/ops/layer_norm.c',
  '../cpu/ops/linear.c', '../cpu/ops/product.c', '../cpu/ops/softmax.c', '../cpu/ops/tasks.c')

if have_cuda
  kernel_sources += files('../cuda/ops/run.c')
endif

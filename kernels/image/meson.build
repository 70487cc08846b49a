kernel_sources += files(
  'baseline.c', 'decoder.c', 'jpeg.c', 'markers.c', 'recipe.c', 'scan.c',
  '../cpu/image/decoder.c', '../cpu/image/levels.c', '../cpu/image/transform.c')
kernel_needs += libraries['libturbojpeg']

if have_cuda
  cuda_sources += 'image/transform'
  kernel_sources += files('../cuda/image/decoder.c', '../cuda/image/nvjpeg.c')
endif

kernel_sources += files('jpeg.c', 'recipe.c', '../cpu/image/transform.c')
kernel_needs += dependency('libturbojpeg', version: '>=2.1')

if have_cuda
  cuda_sources += 'image/transform'
endif

project('robocached', 'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRC_VERSION="@0@"'.format(meson.project_version()),
  # Host and device must round alike, so the compiler may not fuse a multiply into an add.
  '-ffp-contract=off',
  '-fvisibility=hidden',
  cc.get_supported_arguments(
    '-Wshadow', '-Wvla', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes'),
  language: 'c')

if get_option('b_sanitize') != 'none'
  # UBSan's own checks for null make GCC warn of the paths that they add.
  add_project_arguments(cc.get_supported_arguments('-Wno-format-overflow', '-Wno-nonnull'),
    language: 'c')
endif

if get_option('fuzz')
  # Clang, unlike GCC, does not define the macro by which the arenas know of ASan.
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all',
    '-D__SANITIZE_ADDRESS__', language: 'c')
endif

# Sources include each other from the root: "daemon/spec/spec.h".
root_include = include_directories('.')
threads = dependency('threads')
libm = cc.find_library('m')
libdl = cc.find_library('dl', required: false)
jansson = dependency('jansson')
zmq = dependency('libzmq', include_type: 'system')

subdir('proto')
subdir('kernels')
subdir('client')
subdir('daemon')

robocached = executable('robocached', main_source, dependencies: modules['commands'], install: true)

if get_option('python')
  subdir('client/python')
endif

criterion = dependency('criterion', required: get_option('tests'))
if criterion.found()
  subdir('tests')
  subdir('bench')
endif

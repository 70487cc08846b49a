project('robocached', 'c',
  version: '0.2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2'])

assert(host_machine.system() == 'linux', 'robocached runs only on Linux')
cc = meson.get_compiler('c')
fs = import('fs')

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

fetched = get_option('fetched') and fs.exists('.libraries/done')

# All that is missing is named at once, so that one install mends it.
libraries = {}
missing = {}
linker_names = []
foreach line : fs.read('libraries.txt').strip().split('\n')
  if line.startswith('#')
    continue
  endif
  row = line.split()
  name = row[0]
  version = row[1] == '-' ? [] : ['>=' + row[1]]
  if fetched and 'fetched' in row
    folder = meson.current_source_dir() / '.libraries/lib'
    # Meson has programs look for a library where it found it, and pip would keep that place.
    shared = (get_option('wheel') ? declare_dependency(link_args: ['-L' + folder, '-l' + name])
                                  : cc.find_library(name, dirs: folder))
    libraries += {name: declare_dependency(
      include_directories: include_directories('.libraries/include', is_system: true),
      # The linker sees the system's zlib, LZ4 and zstd, but the newer ones in the folder are loaded.
      dependencies: shared, link_args: '-Wl,--allow-shlib-undefined')}
    linker_names += 'lib@0@.so'.format(name)
    found = true
  elif name == 'dlpack' # a lone header, which pkg-config does not know
    found = cc.has_header('dlpack/dlpack.h')
  else
    libraries += {name: dependency(name, version: version, required: false, include_type: 'system')}
    found = libraries[name].found()
  endif
  if not found and 'optional' not in row
    missing += {row[2]: ' '.join([name] + version)}
  endif
endforeach
if not find_program('pkg-config', 'pkgconf', required: false).found()
  missing += {'pkg-config': 'pkg-config'}
endif
if get_option('python')
  python = import('python').find_installation()
  python_headers = python.dependency(required: false)
  if not python_headers.found() or not cc.has_header('Python.h', dependencies: python_headers)
    missing += {'python3-dev': 'Python\'s headers'}
  endif
endif
if missing.keys().length() > 0
  names = []
  foreach package, name : missing
    names += name
  endforeach
  error('robocached needs @0@. On Debian or Ubuntu:\n\n    sudo apt-get install @1@\n'.format(
    ', '.join(names), ' '.join(missing.keys())))
endif

# Installed programs must find the libraries that lie outside the system's folders, such as conda's.
# Meson would remove each folder when it installs, but does not know it again with a slash.
library_dirs = []
foreach name, library : libraries
  folder = library.found() ? library.get_variable(pkgconfig: 'libdir', default_value: '/lib') : '/lib'
  if not folder.startswith('/lib') and not folder.startswith('/usr/lib') and folder not in library_dirs
    library_dirs += folder
    add_project_link_arguments('-Wl,-rpath,@0@/'.format(folder), language: 'c')
  endif
endforeach

# robocached.h includes DLPack's header, so robocached.pc says where the compiler found it.
dlpack_flags = []
foreach path : run_command(cc.cmd_array(), get_option('c_args'), '-M', '-include', 'dlpack/dlpack.h',
                           '-x', 'c', '/dev/null', check: true).stdout().split()
  if path.endswith('/dlpack/dlpack.h')
    dlpack_flags = ['-I' + fs.parent(fs.parent(path))]
  endif
endforeach

# Sources include each other from the root: "daemon/spec/spec.h".
root_include = include_directories('.')
threads = dependency('threads')
libm = cc.find_library('m')
libdl = cc.find_library('dl', required: false)
jansson = libraries['jansson']
xxhash = libraries['libxxhash']
zmq = libraries['libzmq']

# In a wheel, `datadir` stands for the virtual environment itself.
share_dir = get_option('wheel') ? get_option('datadir') / 'share' : get_option('datadir')

subdir('proto')
subdir('kernels')
subdir('client')
subdir('daemon')

# What is installed has its own copy of the fetched libraries, and so outlives the checkout.
own_libraries = get_option('libdir') / 'robocached'
robocached = executable('robocached', main_source, dependencies: modules['commands'], install: true,
  install_rpath: fetched ? '$ORIGIN/..' / own_libraries : '')
if fetched
  install_subdir('.libraries/lib', strip_directory: true, exclude_files: linker_names,
    install_dir: own_libraries, install_tag: 'runtime')
endif
install_data('docs/spec.schema.json', install_dir: share_dir / 'robocached', install_tag: 'doc')
install_data('docs/robocached.1', install_tag: 'man',
  install_dir: (get_option('wheel') ? share_dir / 'man' : get_option('mandir')) / 'man1')

if get_option('python')
  subdir('client/python')
endif

criterion = dependency('criterion', required: get_option('tests'))
if criterion.found()
  subdir('tests')
  subdir('bench')
endif

summary('GPU back end', have_cuda ? 'for compute capability ' + ', '.join(get_option('gpu_archs'))
                                  : 'none; it needs the CUDA toolkit')
summary('HDF5', fetched ? 'from .libraries' : libraries['hdf5'].version())

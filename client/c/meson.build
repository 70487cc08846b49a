client_include = include_directories('.')
client_needs = [proto, zmq, jansson, libdl, threads]

# Static for the command, the tests and the Python extension; shared for everyone else.
client_static = static_library('client',
  'batches.c', 'connection.c', 'copy_kernel.c', 'daemon_check.c', 'gpu.c', 'launcher.c',
  'lifeline.c', 'link.c', 'loader.c', 'monitor.c', 'options.c', 'report.c', 'resources.c',
  'ring.c', 'spec_file.c', 'state.c', 'successor.c', 'waiter.c',
  dependencies: client_needs,
  pic: true)
client = declare_dependency(link_with: client_static, include_directories: client_include,
  dependencies: client_needs)

client_shared = shared_library('robocached',
  link_whole: client_static,
  dependencies: client_needs,
  version: meson.project_version(),
  soversion: '0',
  install: true)
librobocached = declare_dependency(link_with: client_shared,
  include_directories: [client_include, proto_include])

install_headers('robocached.h')
import('pkgconfig').generate(
  name: 'robocached',
  description: 'Batches of robot trajectories, served by a daemon beside the GPU',
  libraries: ['-L${libdir}', '-lrobocached'],
  extra_cflags: dlpack_flags,
  version: meson.project_version())

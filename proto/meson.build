proto_include = [root_include, include_directories('.')]
proto_lib = static_library('proto',
  'dtype.c', 'endpoint.c', 'error.c', 'fs_view.c', 'keys.c', 'step.c', 'wire.c',
  include_directories: proto_include,
  dependencies: [zmq, xxhash.partial_dependency(compile_args: true, includes: true)])
proto = declare_dependency(link_with: proto_lib, include_directories: proto_include)

install_headers('robocached/status.h', subdir: 'robocached')

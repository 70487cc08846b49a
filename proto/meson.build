proto_include = [root_include, include_directories('.')]
proto_lib = static_library('proto',
  'dtype.c', 'endpoint.c', 'error.c', 'keys.c', 'step.c', 'wire.c',
  include_directories: proto_include, dependencies: zmq)
proto = declare_dependency(link_with: proto_lib, include_directories: proto_include)

install_headers('robocached/status.h', subdir: 'robocached')

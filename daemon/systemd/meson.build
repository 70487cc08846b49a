configure_file(
  input: 'robocached@.service.in',
  output: 'robocached@.service',
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')

# A wheel cannot know where it will be installed, so it carries the template.
if get_option('wheel')
  install_data('robocached@.service.in', install_dir: share_dir / 'robocached', install_tag: 'doc')
else
  configure_file(
    input: 'robocached@.service.in',
    output: 'robocached@.service',
    configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
    install_dir: 'lib/systemd/system')
endif

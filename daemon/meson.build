# One library a module. Each folder names its `sources` and what it `needs`: never a later module.
modules = {}
foreach name : ['base', 'files', 'spec', 'sampler', 'containers', 'codecs', 'dataset',
                'transforms', 'statistics', 'cache', 'engine', 'server', 'survey', 'resample',
                'commands']
  subdir(name)
  modules += {name: declare_dependency(
    link_with: static_library(name, sources, dependencies: needs), dependencies: needs)}
endforeach

subdir('systemd')

main_source = files('commands/main.c')

# One library a module. Each names the modules that it may include, and none names a later one.
hdf5 = dependency('hdf5', version: '>=1.10.7', include_type: 'system')
uv = dependency('libuv')
xxhash = dependency('libxxhash', version: '>=0.8.0')
yaml = dependency('yaml-0.1')

modules = {}
foreach module : [
  ['base', ['arena', 'log', 'names', 'text'], [], [proto]],
  ['spec', ['items', 'outputs', 'reader', 'spec', 'streams'], ['base'], [yaml]],
  ['sampler', ['holdout', 'permutation', 'sampler'], [], [proto, xxhash]],
  ['dataset',
   ['anchors', 'array', 'episode', 'file', 'flat', 'index', 'layout', 'listing', 'stamps', 'stated',
    'store', 'tree', 'view', 'writer'],
   ['spec', 'sampler'], [hdf5, jansson, libm, threads]],
  ['cache', ['cache'], ['base'], [kernels]],
  ['engine',
   ['buffer', 'engine', 'feed', 'planner', 'residency', 'ring', 'schema', 'staging', 'tuner'],
   ['dataset', 'cache'], []],
  ['server', ['claim', 'lifelines', 'router', 'server', 'session', 'slots', 'worker'],
   ['engine'], [uv, zmq]],
  ['commands', ['background', 'demo', 'demo_data', 'flags', 'serve'], ['server'], [client]],
]
  name = module[0]
  sources = []
  foreach file : module[1]
    sources += name / file + '.c'
  endforeach
  needs = module[3]
  foreach lower : module[2]
    needs += modules[lower]
  endforeach
  modules += {name: declare_dependency(
    link_with: static_library(name, sources, dependencies: needs), dependencies: needs)}
endforeach

main_source = files('commands/main.c')

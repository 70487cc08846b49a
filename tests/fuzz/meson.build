# Each target, and what it needs. With -Dfuzz=true libFuzzer drives it; otherwise it replays inputs/.
imagined = declare_dependency(sources: files('imagined.c'))
targets = {
  'chunks': [modules['dataset']],
  'frames': [modules['codecs']],
  'index': [modules['dataset']],
  'spec': [modules['engine'], imagined],
  'state': [client],
  'statistics': [modules['statistics'], imagined],
  'wire': [proto],
}
libfuzzer = static_library('libfuzzer', 'libfuzzer.c', dependencies: [proto, jansson])
replay = static_library('replay', 'replay.c', dependencies: proto)
driver = get_option('fuzz') ? libfuzzer : replay
foreach name, needs : targets
  target = executable('fuzz_' + name, name + '.c', dependencies: needs + jansson, link_whole: driver,
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [])
  test(name, target, args: meson.current_source_dir() / 'inputs' / name, suite: 'fuzz', timeout: 300)
  foreach filter : name == 'chunks' ? optional_filters : []
    test(filter, target, args: meson.current_source_dir() / 'inputs/chunks' / filter, suite: 'fuzz')
  endforeach
endforeach

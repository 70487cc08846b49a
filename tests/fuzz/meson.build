# Each target, and what it needs. With -Dfuzz=true libFuzzer drives it; otherwise it replays inputs/.
imagined = declare_dependency(sources: files('imagined.c'))
targets = {
  'chunks': [modules['dataset']],
  'index': [modules['dataset']],
  'spec': [modules['engine'], imagined],
  'state': [client],
  'statistics': [modules['numbers'], imagined],
  'wire': [proto],
}
driver = static_library('fuzz_driver', get_option('fuzz') ? 'libfuzzer.c' : 'replay.c',
  dependencies: [proto, jansson])
foreach name, needs : targets
  target = executable('fuzz_' + name, name + '.c', dependencies: needs + jansson, link_whole: driver,
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [])
  test(name, target, args: meson.current_source_dir() / 'inputs' / name, suite: 'fuzz', timeout: 300)
endforeach

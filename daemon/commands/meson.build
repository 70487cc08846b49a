sources = files(
  'background.c', 'demo.c', 'demo_data.c', 'flags.c', 'serve.c', 'spec_input.c',
  'terminal.c')
needs = [modules['server'], client]

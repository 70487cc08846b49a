sources = files(
  'background.c', 'demo.c', 'demo_data.c', 'flags.c', 'serve.c')
needs = [modules['server'], client]

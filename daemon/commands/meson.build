sources = files(
  'check.c', 'commands.c', 'daemon_process.c', 'demo.c', 'demo_data.c', 'destination.c', 'flags.c',
  'init.c', 'inspect.c', 'keygen.c', 'preview.c', 'resample.c', 'serve.c',
  'spec_input.c', 'stats.c', 'status.c', 'status_table.c', 'terminal.c')
needs = [modules['server'], modules['survey'], modules['resample'], client]

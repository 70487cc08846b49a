sources = files(
  'check.c', 'daemon_process.c', 'demo.c', 'demo_data.c', 'destination.c', 'flags.c', 'init.c',
  'inspect.c', 'keygen.c', 'preview.c', 'resample.c', 'serve.c', 'spec_input.c', 'stats.c',
  'status.c', 'question.c', 'status_table.c', 'terminal.c')
needs = [modules['server'], modules['survey'], modules['resample'], client]

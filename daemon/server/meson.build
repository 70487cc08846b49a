sources = files(
  'account.c', 'callers.c', 'claim.c', 'clients.c', 'door.c', 'guard.c', 'inlet.c', 'lifelines.c',
  'listener.c', 'metrics.c', 'report.c', 'router.c', 'run.c', 'scrape.c', 'server.c', 'session.c',
  'slots.c', 'watchdog.c', 'worker.c')
needs = [modules['engine'], dependency('libuv'), zmq]

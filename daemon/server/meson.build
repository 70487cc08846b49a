sources = files(
  'claim.c', 'lifelines.c', 'router.c', 'server.c', 'session.c', 'slots.c', 'worker.c')
needs = [modules['engine'], dependency('libuv'), zmq]

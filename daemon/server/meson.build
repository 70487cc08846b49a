sources = files(
  'account.c', 'authenticator.c', 'clients.c', 'descriptors.c', 'dispatch.c', 'endpoint_lock.c',
  'lifelines.c', 'listener.c', 'metrics.c', 'polled_socket.c', 'report.c', 'router.c', 'scrape.c',
  'server.c', 'session.c', 'slots.c', 'socket_watch.c', 'watchdog.c', 'worker.c')
needs = [modules['engine'], libraries['libmicrohttpd'], libraries['libuv'], zmq]

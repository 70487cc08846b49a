/* Running the daemon, in this process or in one that is forked for it. */
#pragma once

#include "daemon/server/server.h"

#include <sys/types.h>

/* Tells systemd when it is ready. Returns the exit status, having logged any fault. Call either of
 * these before any thread has started. */
int rc_run_daemon(const rc_engine_options *engine, rc_server_options server);

/* Returns once the daemon is ready, or -1 once it has failed. A `detached` daemon outlives its
 * parent, terminal and process group; any other ends with its parent. */
pid_t rc_fork_daemon(const rc_engine_options *engine, rc_server_options server, bool detached);

#include "daemon/commands/commands.h"
#include "daemon/commands/daemon_process.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/terminal.h"

#include <stdlib.h>

static const char about[] =
    "usage: robocached [FLAGS]\n"
    "       robocached COMMAND ...\n\n"
    "Without a command it is the daemon, which serves batches of robot trajectories from HDF5\n"
    "files to trainers. Each command has its own --help.\n\n"
    "Example:\n"
    "  robocached --gpu 0 --gpu-memory 20G\n";

static bool read_keys(const char *own, const char *allowed, rc_server_keys *keys, rc_error *error) {
    if (!own || !allowed)
        return rc_fail(error, RC_ERROR_USAGE,
                       "--key and --allow go together; see robocached keygen --help");
    return rc_key_pair_read(own, &keys->own, error) &&
           rc_key_list_read(allowed, &keys->allowed, &keys->allowed_count, error) &&
           (keys->allowed_count > 0 ||
            rc_fail(error, RC_ERROR_USAGE, "%s lists no key, so nobody could connect", allowed));
}

int rc_command_serve(int argc, char **argv) {
    rc_engine_options engine;
    rc_server_options server = {0};
    const char *own_key = NULL, *allowed = NULL;
    bool detach = false;
    const rc_flag flags[] = {
        {"listen", "ENDPOINT", "ipc://PATH or tcp://ADDRESS:PORT (default: where loaders look)",
         rc_flag_text, &server.endpoint},
        {"key", "FILE", "the daemon's .key file, from keygen; tcp needs it", rc_flag_text,
         &own_key},
        {"allow", "FILE", "the lines of the .pub files of those who may connect", rc_flag_text,
         &allowed},
        {"metrics", "ENDPOINT", "answer Prometheus there, on ipc or loopback", rc_flag_text,
         &server.metrics},
        {"max-clients", "N", "loaders at a time, from 1 to 4096 (default: 1024)", rc_flag_positive,
         &server.max_clients},
        {"idle-exit", "SECONDS", "stop after this long without a client", rc_flag_seconds,
         &server.idle_seconds},
        {"detach", NULL, "return once the daemon is ready, and leave it running", rc_flag_on,
         &detach},
        {0},
    };
    int status = rc_parse_flags(
        argc, argv,
        &(rc_usage){.about = about, .flags = flags, .engine = &engine, .commands = rc_commands});
    if (status != RC_FLAGS_PARSED)
        return status;
    rc_server_keys keys = {0};
    server.keys = own_key || allowed ? &keys : NULL;
    rc_error error;
    if ((server.keys && !read_keys(own_key, allowed, &keys, &error)) ||
        !rc_server_check(&server, engine.data_root, &error))
        status = rc_say_error(&error);
    else if (detach)
        status = rc_fork_daemon(&engine, server, true) > 0 ? RC_EXIT_OK : RC_EXIT_FAULT;
    else
        status = rc_run_daemon(&engine, server);
    free(keys.allowed);
    return status;
}

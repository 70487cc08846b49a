#include "daemon/commands/background.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"

static const char about[] =
    "Serves batches of robot trajectories from HDF5 files to trainers.\n"
    "\n"
    "Usage:\n"
    "  robocached [FLAGS]        run the daemon\n"
    "  robocached demo           write a small dataset, serve it and read it as a trainer would\n"
    "  robocached inspect PATH   show the layout, streams and rates of files, and what looks "
    "wrong\n"
    "  robocached init PATH      print a spec for them\n"
    "  robocached check SPEC     show a spec's samples, shapes and memory, and every fault\n"
    "  robocached stats SPEC     write its outputs' statistics\n"
    "  robocached preview SPEC   write a page that shows what the model gets\n"
    "  robocached resample PATH  write a dataset again, on one clock\n"
    "  robocached keygen NAME    write a pair of keys, for serving other machines\n"
    "\n"
    "Example:\n"
    "  robocached --gpu 0 --gpu-memory 20G\n";

int rc_command_serve(int argc, char **argv) {
    rc_engine_options engine;
    rc_server_options server = {0};
    bool detach = false;
    const rc_flag flags[] = {
        {"listen", "ENDPOINT", "ipc://PATH or tcp://127.0.0.1:PORT (default: where loaders look)",
         rc_flag_text, &server.endpoint},
        {"idle-exit", "SECONDS", "stop after this long without a client", rc_flag_seconds,
         &server.idle_seconds},
        {"detach", NULL, "return once the daemon is ready, and leave it running", rc_flag_on,
         &detach},
        {0},
    };
    int status =
        rc_parse_flags(argc, argv, &(rc_usage){.about = about, .flags = flags, .engine = &engine});
    if (status != RC_FLAGS_PARSED)
        return status;
    if (!detach)
        return rc_run_daemon(&engine, &server);
    return rc_fork_daemon(&engine, server, true) > 0 ? RC_EXIT_OK : RC_EXIT_FAULT;
}

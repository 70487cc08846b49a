#include "daemon/survey/init/init.h"

#include "daemon/base/log.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/terminal.h"

static const char about[] =
    "usage: robocached init PATH [FLAGS]\n\n"
    "Prints a spec for the HDF5 files at PATH, a file, folder or glob. It declares the rotations,\n"
    "angles, grippers and frames that it recognises. What the files do not state, such as a unit\n"
    "or a quaternion's order, is offered in comments and never guessed.\n\n"
    "Example:\n"
    "  robocached init demos/ --preset diffusion_policy > spec.yaml\n";

static bool print_and_try(const rc_starter *starter, rc_error *error) {
    fwrite(starter->text, 1, starter->size, stdout);
    fflush(stdout);
    for (size_t i = 0; i < starter->remarks.count; i++)
        rc_say("%s", starter->remarks.names[i]);
    rc_progress progress = {0};
    rc_bar_start("Trying the spec", &progress);
    bool ok = rc_starter_try(starter, &progress, error);
    rc_bar_stop();
    if (!ok)
        rc_error_prefix(error, "the spec does not work yet");
    return ok;
}

int rc_command_init(int argc, char **argv) {
    const char *name = NULL;
    int threads = 0;
    rc_doubts accept = 0;
    const rc_flag flags[] = {
        {"preset", "NAME", "the windows of robomimic, diffusion_policy, act or umi", rc_flag_text,
         &name},
        rc_accept_flag(&accept),
        rc_threads_flag(&threads),
        {0},
    };
    rc_usage usage = {.about = about, .flags = flags, .operand = "PATH"};
    int status = rc_parse_flags(argc, argv, &usage);
    if (status != RC_FLAGS_PARSED)
        return status;
    const rc_preset *preset;
    rc_error error;
    if (!rc_preset_find(name, &preset, &error))
        return rc_usage_error("%s", error.message);

    rc_log_mute();
    const char *path = usage.operands[0];
    rc_progress progress = {0};
    rc_catalog catalog;
    rc_starter starter = {0};
    rc_bar_start("Reading", &progress);
    bool ok = rc_catalog_build((rc_names){&path, 1}, threads, &progress, &catalog, &error);
    rc_bar_stop();
    progress.done = progress.total = 0;
    rc_bar_start("Drafting", &progress);
    ok = ok && rc_starter_write(&catalog, path, preset, accept, &progress, &starter, &error);
    rc_bar_stop();
    ok = ok && print_and_try(&starter, &error);
    rc_starter_free(&starter);
    rc_catalog_free(&catalog);
    return ok ? RC_EXIT_OK : rc_say_error(&error);
}

#include "daemon/survey/inspect/inspect.h"

#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/terminal.h"

static const char about[] =
    "usage: robocached inspect PATH... [FLAGS]\n\n"
    "Shows the layout, episodes, streams and rates of HDF5 files, and what looks wrong in them.\n"
    "A PATH is a file, folder or glob. It exits with 1 if something cannot be read.\n\n"
    "Example:\n"
    "  robocached inspect demos/\n";

int rc_command_inspect(int argc, char **argv) {
    bool json = false, all = false;
    int threads = 0;
    const rc_flag flags[] = {
        {"json", NULL, "print JSON, for programs", rc_flag_on, &json},
        {"all", NULL, "cut no list short", rc_flag_on, &all},
        rc_threads_flag(&threads),
        {0},
    };
    rc_usage usage = {.about = about, .flags = flags, .operand = "PATH", .takes_many = true};
    int status = rc_parse_flags(argc, argv, &usage);
    if (status != RC_FLAGS_PARSED)
        return status;

    rc_names paths = {(const char **)usage.operands, (size_t)usage.operand_count};
    rc_progress progress = {0};
    rc_catalog catalog;
    rc_error error;
    rc_bar_start("Reading", &progress);
    bool ok = rc_catalog_build(paths, threads, &progress, &catalog, &error);
    rc_bar_stop();
    /* With nothing to show but faults, they are errors like any other. */
    for (size_t i = 0; ok && !catalog.collections && i < catalog.faults.count; i++)
        rc_say("%s: %s", catalog.faults.list[i].kind == RC_WARN_EMPTY_EPISODE ? "note" : "error",
               catalog.faults.list[i].text);
    if (ok && json)
        ok = rc_inspect_print_json(&catalog, stdout, &error);
    else if (ok && catalog.collections)
        ok = rc_inspect_print(&catalog, all, stdout, &error);
    status = !ok                              ? rc_say_error(&error)
             : rc_catalog_has_fault(&catalog) ? RC_EXIT_FAULT
                                              : RC_EXIT_OK;
    rc_catalog_free(&catalog);
    return status;
}

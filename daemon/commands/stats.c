#include "daemon/base/atomic_file.h"

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/destination.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/spec_input.h"
#include "daemon/commands/terminal.h"
#include "daemon/dataset/index/build.h"
#include "daemon/statistics/statistics.h"

#include <stdio.h>
#include <string.h>

static const char about[] =
    "usage: robocached stats SPEC [-o FILE] [FLAGS]\n\n"
    "Writes the statistics of a spec's numeric outputs as JSON: those that its batches are\n"
    "normalised by. A spec's `stats` and Python's Normalizer take the file.\n\n"
    "Example:\n"
    "  robocached stats spec.yaml -o stats.json\n";

typedef struct job {
    const char *spec_path, *output;
    bool measure;
    rc_engine engine;
    rc_spec_input input;
    rc_spec spec;
    rc_progress progress;
    rc_index index;
    rc_diagnostics diagnostics;
    rc_transform_plans plans;
    rc_statistics *statistics;
    rc_arena arena;
} job;

static bool index_spec(job *j, rc_error *error) {
    if (!rc_spec_input_read(j->spec_path, &j->input, error) ||
        !rc_engine_parse_spec(&j->engine, &j->input.request, &j->spec, error))
        return false;
    j->diagnostics.arena = &j->arena;
    rc_bar_start("Indexing", &j->progress);
    bool ok =
        rc_index_build(j->engine.store, &j->spec, &j->progress, &j->index, &j->diagnostics, error);
    rc_bar_stop();
    return ok;
}

/* The scales are of no use here, but what is wrong with them is. */
static bool measure(job *j, const char **text, rc_error *error) {
    rc_statistics_tools tools = {j->engine.store, j->engine.pool, &j->progress};
    rc_bar_start("Measuring", &j->progress);
    bool ok = rc_transform_plans_open(&j->spec, &j->index, &j->arena, &j->plans, error) &&
              rc_statistics_open(&j->plans, tools, !j->measure, &j->statistics, error) &&
              rc_statistics_scale(j->statistics, &j->diagnostics, error) &&
              rc_statistics_text(j->statistics, text, error);
    rc_bar_stop();
    for (size_t i = 0; i < j->diagnostics.warnings.count; i++)
        rc_say("warning: %s", j->diagnostics.warnings.names[i]);
    return ok;
}

static bool write_text(job *j, const char *text, rc_error *error) {
    if (!j->output) {
        puts(text);
        return true;
    }
    const char *lines = rc_arena_format(&j->arena, "%s\n", text);
    if (!lines)
        return rc_fail_memory(error);
    return rc_make_parents(j->output, error) &&
           rc_output_write(j->output, lines, strlen(lines), true, error);
}

int rc_command_stats(int argc, char **argv) {
    job j = {0};
    rc_engine_options options = {.gpu = RC_DEVICE_CPU};
    const rc_flag flags[] = {
        {"output", "FILE", "where to write (default: -, which is stdout)", rc_flag_text, &j.output},
        {"measure", NULL, "measure the data even where the spec names a statistics file",
         rc_flag_on, &j.measure},
        rc_accept_flag(&options.accept),
        rc_data_root_flag(&options.data_root),
        rc_threads_flag(&options.threads),
        {0},
    };
    rc_usage usage = {.about = about, .flags = flags, .operand = "SPEC"};
    int status = rc_parse_flags(argc, argv, &usage);
    if (status != RC_FLAGS_PARSED)
        return status;
    j.spec_path = usage.operands[0];
    j.output = rc_same_text(j.output, "-") ? NULL : j.output;
    rc_log_mute();

    rc_error error;
    const char *text;
    bool ok = (!j.output || rc_destination_check(j.output, j.spec_path, NULL, &error)) &&
              rc_engine_open(&options, &j.engine, &error) && index_spec(&j, &error) &&
              measure(&j, &text, &error) && write_text(&j, text, &error);
    rc_statistics_close(j.statistics);
    rc_arena_free(&j.arena);
    rc_index_free(&j.index);
    rc_spec_free(&j.spec);
    rc_spec_input_free(&j.input);
    rc_engine_close(&j.engine);
    return ok ? RC_EXIT_OK : rc_say_error(&error);
}

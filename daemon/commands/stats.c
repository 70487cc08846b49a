#include "daemon/base/output.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/spec_input.h"
#include "daemon/commands/terminal.h"
#include "daemon/dataset/diagnosis.h"
#include "daemon/numbers/statistics.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char about[] =
    "Writes the statistics of a spec's numeric outputs as JSON: those that its batches are\n"
    "normalised by. A spec's `stats` and Python's Normalizer take the file.\n\n"
    "  robocached stats spec.yaml -o stats.json\n";

typedef struct job {
    const char *spec_path, *output;
    bool measure;
    rc_engine engine;
    rc_spec_input input;
    rc_spec spec;
    rc_progress progress;
    rc_index index;
    rc_designs designs;
    rc_statistics *statistics;
    rc_arena arena;
} job;

/* Earlier statistics are replaced, but a slip of the hand must not cost the spec or the data. */
static bool check_output(const job *j, rc_error *error) {
    struct stat file;
    if (!j->output || stat(j->output, &file) != 0)
        return true;
    const char *what = !S_ISREG(file.st_mode)                     ? "not a file"
                       : rc_is_same_file(j->spec_path, j->output) ? "the spec"
                       : rc_file_is_hdf5(j->output)               ? "an HDF5 file"
                                                                  : NULL;
    return !what ||
           rc_fail(error, RC_ERROR_USAGE, "%s is %s; give -o another name", j->output, what);
}

static bool index_spec(job *j, rc_error *error) {
    const rc_wire_open *request = &j->input.request;
    if (!rc_spec_input_read(j->spec_path, &j->input, error) ||
        !rc_spec_parse(request->spec.data, request->spec.size, request->spec_name,
                       request->base_dir, &j->spec, error))
        return false;
    rc_bar_start("indexing", &j->progress);
    bool ok = rc_index_build(j->engine.store, &j->spec, &j->progress, &j->index, error);
    rc_bar_stop();
    return ok;
}

/* The scales are of no use here, but what is wrong with them is. */
static bool measure(job *j, const char **text, rc_error *error) {
    rc_census_tools tools = {j->engine.store, j->engine.pool, &j->progress};
    rc_bar_start("measuring", &j->progress);
    bool ok = rc_designs_open(&j->spec, &j->index, &j->arena, &j->designs, error) &&
              rc_statistics_open(&j->designs, tools, !j->measure, &j->statistics, error) &&
              rc_statistics_scale(j->statistics, &j->index, error) &&
              rc_statistics_text(j->statistics, text, error);
    rc_bar_stop();
    for (size_t i = 0; i < j->index.warnings.count; i++)
        rc_say("warning: %s", j->index.warnings.names[i]);
    return ok;
}

static bool write_text(job *j, const char *text, rc_error *error) {
    if (!j->output)
        return (puts(text) >= 0 && fflush(stdout) == 0) ||
               rc_fail(error, RC_ERROR_RESOURCE, "cannot write to stdout: %s", strerror(errno));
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
        {"output", "FILE", "where to write; by default to stdout", rc_flag_text, &j.output},
        {"measure", NULL, "measure the data even where the spec names a statistics file",
         rc_flag_on, &j.measure},
        {"threads", "N", "by default one for each core", rc_flag_count, &options.threads},
        {0},
    };
    rc_usage usage = {.about = about, .flags = flags, .operand = "SPEC"};
    int status = rc_parse_flags(argc, argv, &usage);
    if (status != RC_FLAGS_PARSED)
        return status;
    j.spec_path = usage.operands[0];

    rc_error error;
    const char *text;
    bool ok = rc_engine_open(&options, &j.engine, &error) && check_output(&j, &error) &&
              index_spec(&j, &error) && measure(&j, &text, &error) && write_text(&j, text, &error);
    rc_statistics_close(j.statistics);
    rc_arena_free(&j.arena);
    rc_index_free(&j.index);
    rc_spec_free(&j.spec);
    rc_spec_input_free(&j.input);
    rc_engine_close(&j.engine);
    return ok ? RC_EXIT_OK : rc_say_error(&error);
}

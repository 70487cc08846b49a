#include "daemon/resample/resample.h"
#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/spec_input.h"
#include "daemon/commands/terminal.h"
#include "daemon/containers/hdf5/container.h"
#include "daemon/containers/hdf5/diagnosis.h"
#include "daemon/spec/parser/parse.h"

#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char about[] =
    "usage: robocached resample PATH --hz F [--from-hz F | --time PATH] -o OUT [FLAGS]\n"
    "       robocached resample SPEC --hz F -o OUT [FLAGS]\n\n"
    "Writes a dataset again with every stream on one clock, in the layout that it came in.\n"
    "PATH is a file, folder or glob. A spec gives streams their own clocks, and declares what\n"
    "their values do not show. Run the same command again to carry on with a folder.\n\n"
    "Example:\n"
    "  robocached resample demo.hdf5 --hz 10 -o demo_10hz.hdf5\n"
    "  robocached resample aloha/ --from-hz 50 --hz 30 -o aloha_30hz/\n";

/* The flags that stand in for a spec. */
typedef struct clock_flags {
    double from_hz;
    const char *time, *unit;
    int column;
} clock_flags;

static rc_progress progress; /* a signal handler can reach nothing else */

static void interrupt(int number) {
    (void)number;
    progress.cancelled = true;
}

static bool parse_unit(const char *text, void *target) {
    *(const char **)target = text;
    for (const char *const *unit = rc_time_unit_names; *unit; unit++)
        if (strcmp(text, *unit) == 0)
            return true;
    return false;
}

typedef struct patterns {
    const char *list[64];
    size_t count;
} patterns;

static bool parse_copy(const char *text, void *target) {
    patterns *given = target;
    return given->count < sizeof given->list / sizeof *given->list &&
           rc_flag_text(text, &given->list[given->count++]);
}

/* By its ending first, so that a damaged file is told apart from a spec. */
static bool is_spec(const char *path) {
    struct stat status;
    if (rc_has_ending(path, (const char *const[]){".yaml", ".yml", ".json", NULL}))
        return true;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
           !rc_has_ending(path, rc_hdf5_container.endings) &&
           (!S_ISREG(status.st_mode) || !rc_file_is_hdf5(path));
}

/* As a spec whose `data` is yet to be set. The caller frees it. */
static char *settings_of(const clock_flags *flags) {
    json_t *root = json_pack("{s:s}", "data", ".");
    if (flags->from_hz > 0)
        json_object_set_new(root, "hz", json_real(flags->from_hz));
    if (flags->time)
        json_object_set_new(root, "time",
                            json_pack("{s:s, s:s*, s:o*}", "path", flags->time, "unit", flags->unit,
                                      "column",
                                      flags->column < 0 ? NULL : json_integer(flags->column)));
    char *text = !flags->time || json_object_get(root, "time") ? json_dumps(root, 0) : NULL;
    json_decref(root);
    return text;
}

static bool spec_from_flags(const char *path, const clock_flags *flags, rc_spec *spec,
                            char **settings, rc_error *error) {
    if (!(*settings = settings_of(flags)))
        return rc_fail(error, RC_ERROR_USAGE, "--time must be UTF-8");
    if (!rc_spec_parse_data(*settings, strlen(*settings), "the flags", ".", spec, error))
        return false;
    /* A file's name need not be text that a spec could hold. */
    ((rc_item_spec *)spec->items)->path = path;
    return true;
}

/* For the record. UTF-16 is kept as its ASCII. */
static char *text_of(rc_bytes spec) {
    char *text = calloc(spec.size + 1, 1), *end = text;
    for (size_t i = 0; text && i < spec.size; i++)
        if ((*end = ((const char *)spec.data)[i]))
            end++;
    return text;
}

static bool spec_from_file(const char *path, rc_spec *spec, char **settings, rc_error *error) {
    rc_spec_input input;
    const rc_wire_open *read = &input.request;
    bool ok = rc_spec_input_read(path, &input, error) &&
              ((*settings = text_of(read->spec)) || rc_fail_memory(error)) &&
              rc_spec_parse_data(read->spec.data, read->spec.size, read->spec_name, read->base_dir,
                                 spec, error);
    rc_spec_input_free(&input);
    return ok;
}

static void say_what_the_spec_means(const rc_spec *spec) {
    bool chooses = spec->holdout.fraction > 0, has_latency = false;
    for (const rc_item_spec *item = spec->items; item < spec->items + spec->item_count; item++) {
        chooses |= item->split || item->select;
        for (size_t i = 0; i < item->described_count; i++)
            has_latency |= item->described[i].latency != 0;
    }
    if (chooses)
        rc_say(
            "files were resampled whole, so `split`, `select` and `holdout` still apply to them");
    if (has_latency)
        rc_say("the latencies have been applied; leave them out of a spec for the new files");
}

static const char *plural(unsigned long long count) {
    return count == 1 ? "" : "s";
}

static void report(const rc_job *c, double seconds) {
    if (c->earlier_files)
        printf("%llu file%s had been done before.\n", c->earlier_files, plural(c->earlier_files));
    char output[4096];
    rc_escape_controls(c->output, output, sizeof output);
    if (c->files)
        printf("Wrote %llu episode%s in %llu file%s to %s: %llu rows became %llu at %g Hz, in %.1f "
               "s on the %s.\n",
               c->episodes, plural(c->episodes), c->files, plural(c->files), output, c->rows_before,
               c->rows_after, c->hz, seconds, c->engine->device.backend->is_gpu ? "GPU" : "CPU");
}

static int convert(rc_job *job, const rc_engine_options *options) {
    double start = rc_seconds();
    rc_engine engine;
    rc_error error;
    rc_log_mute();
    if (!rc_engine_open(options, &engine, &error))
        return rc_say_error(&error);
    job->engine = &engine;
    /* The first signal removes the unfinished files; a second ends the process at once. */
    struct sigaction once = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    rc_bar_start("Resampling", &progress);
    bool ok = rc_resample_run(job, &error);
    rc_bar_stop();
    struct stat written;
    int status = ok ? RC_EXIT_OK : rc_say_error(&error);
    if (ok) {
        say_what_the_spec_means(job->spec);
        report(job, rc_seconds() - start);
    } else if (job->files && error.status != RC_ERROR_USAGE && stat(job->output, &written) == 0 &&
               S_ISDIR(written.st_mode)) {
        rc_say("%llu file%s whole; the same command carries on from there", job->files,
               job->files == 1 ? " is" : "s are");
    }

    rc_engine_close(&engine);
    job->engine = NULL;
    return status;
}

static int check_usage(const rc_job *job, const clock_flags *clock) {
    if (job->hz == 0 || !job->output)
        return rc_usage_error("resample needs the new rate, --hz F, and a place to write, -o OUT");
    if (clock->from_hz > 0 && clock->time)
        return rc_usage_error("give --from-hz or --time, not both");
    if (!clock->time && (clock->unit || clock->column >= 0))
        return rc_usage_error("--unit and --column say more of --time, which is missing");
    if (job->spec_path && (clock->from_hz > 0 || clock->time))
        return rc_usage_error("with a spec, write `hz` or `time` there, and not as flags");
    return RC_FLAGS_PARSED;
}

int rc_command_resample(int argc, char **argv) {
    rc_engine_options engine;
    clock_flags clock = {.column = -1};
    patterns copies = {0};
    rc_doubts accepted = 0;
    bool skip_bad = false;
    rc_job job = {.progress = &progress, .say = rc_say};
    const rc_flag flags[] = {
        {"hz", "F", "the new rate in Hz, such as 10", rc_flag_rate, &job.hz},
        {"output", "OUT", "a file for a file, a folder for a folder", rc_flag_text, &job.output},
        {"from-hz", "F", "the rate of the rows (default: what the file states)", rc_flag_rate,
         &clock.from_hz},
        {"time", "PATH", "or the dataset that holds their timestamps", rc_flag_text, &clock.time},
        {"unit", "UNIT", "of those: s, ms, us or ns (default: s, for floats)", parse_unit,
         &clock.unit},
        {"column", "N", "of those, if the dataset has several", rc_flag_count, &clock.column},
        {"skip-bad", NULL, "leave out bad or doubtful episodes and files, by name", rc_flag_on,
         &skip_bad},
        rc_accept_flag(&accepted),
        {"copy", "PATTERN", "datasets or files that are no streams; it may be repeated", parse_copy,
         &copies},
        {"force", NULL, "overwrite other files, though never an input", rc_flag_on, &job.force},
        {0},
    };
    rc_usage usage = {.about = about, .flags = flags, .engine = &engine, .operand = "PATH or SPEC"};
    int status = rc_parse_flags(argc, argv, &usage);
    if (status != RC_FLAGS_PARSED)
        return status;
    const char *input = usage.operands[0];
    job.spec_path = is_spec(input) ? input : NULL;
    if ((status = check_usage(&job, &clock)) != RC_FLAGS_PARSED)
        return status;

    rc_spec spec = {0};
    char *settings = NULL;
    rc_error error;
    bool ok = job.spec_path ? spec_from_file(input, &spec, &settings, &error)
                            : spec_from_flags(input, &clock, &spec, &settings, &error);
    if (ok)
        rc_spec_accept(&spec, accepted);
    spec.skip_bad_episodes |= skip_bad;
    job.copies = (rc_names){copies.list, copies.count};
    job.spec = &spec;
    job.settings = settings;
    status = ok ? convert(&job, &engine) : rc_say_error(&error);
    rc_spec_free(&spec);
    free(settings);
    return status;
}

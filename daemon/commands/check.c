#include "daemon/survey/check/report.h"

#include "daemon/base/log.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/spec_input.h"
#include "daemon/commands/terminal.h"

static const char about[] =
    "usage: robocached check SPEC [FLAGS]\n\n"
    "Shows the samples, shapes and memory of a spec. It reads every row that the spec uses, lists\n"
    "every fault, and exits with 1 if there is one.\n\n"
    "Example:\n"
    "  robocached check spec.yaml --batch-size 256\n";

static bool take_step(const char *label, bool (*step)(rc_check *, rc_error *), rc_check *check,
                      rc_error *error) {
    rc_bar_start(label, &check->progress);
    bool ok = step(check, error);
    rc_bar_stop();
    return ok;
}

static bool conclude(rc_check *check, size_t warnings, bool strict, rc_error *error) {
    rc_builder *builder = &check->builder;
    size_t faults = check->rows.faults.count;
    if (faults || (strict && warnings))
        return rc_fail(error, RC_ERROR_DATA, "%s: %s", check->spec.name,
                       faults ? rc_builder_count(builder, (int64_t)faults, "fault")
                              : rc_builder_count(builder, (int64_t)warnings, "warning"));
    puts("Every row was read, with no fault.");
    return rc_builder_check(builder, error);
}

int rc_command_check(int argc, char **argv) {
    rc_engine_options options;
    int batch_size = 64;
    bool all = false, strict = false;
    const rc_flag flags[] = {
        {"batch-size", "N", "for the shapes and the memory, up to 4096 (default: 64)",
         rc_flag_positive, &batch_size},
        {"all", NULL, "list all faults, however many are of one kind", rc_flag_on, &all},
        {"strict", NULL, "exit with 1 on a warning too", rc_flag_on, &strict},
        rc_accept_flag(&options.accept),
        {0},
    };
    rc_usage usage = {about, flags, &options, .prefers_cpu = true, .operand = "SPEC"};
    int status = rc_parse_flags(argc, argv, &usage);
    if (status != RC_FLAGS_PARSED)
        return status;

    rc_log_mute();
    rc_spec_input input;
    rc_engine engine = {0};
    rc_check check = {.engine = &engine, .request = &input.request};
    rc_error error;
    bool ok = rc_spec_input_read(usage.operands[0], &input, &error) &&
              rc_engine_open(&options, &engine, &error) &&
              take_step("Indexing", rc_check_index, &check, &error) &&
              take_step("Reading", rc_check_rows, &check, &error) &&
              take_step("Making a batch", rc_check_feed, &check, &error);
    if (ok)
        rc_check_print_summary(&check, batch_size, stdout);
    size_t warnings = rc_check_print_findings(&check, all, stdout);
    fflush(stdout);
    ok = ok && conclude(&check, warnings, strict, &error);
    rc_check_free(&check);
    rc_engine_close(&engine);
    rc_spec_input_free(&input);
    return ok ? RC_EXIT_OK : rc_say_error(&error);
}

#include "daemon/survey/preview/preview.h"

#include "daemon/base/log.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/destination.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/spec_input.h"
#include "daemon/commands/terminal.h"
#include "daemon/survey/preview/page.h"

static const char about[] =
    "usage: robocached preview SPEC -o FILE.html [FLAGS]\n\n"
    "Writes one page that works offline. For a few episodes it shows the recorded rows against\n"
    "the resampled windows, gaps and padding, and frames as the model gets them.\n\n"
    "Example:\n"
    "  robocached preview spec.yaml -o preview.html --episode demo_7\n";

static bool parse_episode(const char *text, void *target) {
    rc_names *wanted = target;
    if (!*text || wanted->count == RC_MOST_PREVIEWED)
        return false;
    wanted->names[wanted->count++] = text;
    return true;
}

static bool take_step(const char *label, bool (*step)(rc_preview *, rc_error *),
                      rc_preview *preview, rc_error *error) {
    rc_bar_start(label, &preview->progress);
    bool ok = step(preview, error);
    rc_bar_stop();
    return ok;
}

int rc_command_preview(int argc, char **argv) {
    rc_engine_options options;
    rc_spec_input input = {0};
    rc_engine engine = {0};
    const char *output = NULL, *wanted[RC_MOST_PREVIEWED];
    rc_preview preview = {&engine, &input.request, .wanted.names = wanted};
    const rc_flag flags[] = {
        {"output", "FILE", "the page to write", rc_flag_text, &output},
        {"episode", "NAME", "by name or number, up to 16 times (default: first, middle, last)",
         parse_episode, &preview.wanted},
        rc_accept_flag(&options.accept),
        {0},
    };
    rc_usage usage = {about, flags, &options, .prefers_cpu = true, .operand = "SPEC"};
    int status = rc_parse_flags(argc, argv, &usage);
    if (status != RC_FLAGS_PARSED)
        return status;
    if (!output)
        return rc_usage_error("preview needs -o FILE.html");

    rc_log_mute();
    rc_error error;
    bool ok = rc_destination_check(output, usage.operands[0], rc_file_is_page, &error) &&
              rc_spec_input_read(usage.operands[0], &input, &error) &&
              rc_engine_open(&options, &engine, &error) &&
              take_step("Indexing", rc_preview_open, &preview, &error) &&
              take_step("Drawing", rc_preview_draw, &preview, &error) &&
              rc_page_write(output, preview.data, &error);
    const json_t *warnings = json_object_get(preview.data, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        rc_say("warning: %s", json_string_value(json_array_get(warnings, i)));
    if (ok)
        rc_say("wrote %s, with %d of %d episodes", output, preview.episode_count,
               preview.index.episode_count);
    rc_preview_free(&preview);
    rc_engine_close(&engine);
    rc_spec_input_free(&input);
    return ok ? RC_EXIT_OK : rc_say_error(&error);
}

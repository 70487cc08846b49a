#include "daemon/dataset/index/idle_settings.h"

static bool gives_sort(const rc_stream_spec *spec) {
    return spec->sort;
}

static bool gives_max_gap(const rc_stream_spec *spec) {
    return spec->max_gap > 0 && isfinite(spec->max_gap);
}

static bool gives_bgr(const rc_stream_spec *spec) {
    return spec->bgr;
}

static bool has_stamps(const rc_stream *stream) {
    return stream->timeline.clock.stamps != NULL;
}

static bool can_have_gaps(const rc_stream *stream) {
    return has_stamps(stream) || stream->max_gap * stream->timeline.clock.rate < 1;
}

/* On numbers the engine refuses the key. */
static bool is_not_grey(const rc_stream *stream) {
    return !rc_row_is_image(&stream->view.row) || rc_row_last_axis(&stream->view.row) > 1;
}

static const struct stream_setting {
    bool (*is_given)(const rc_stream_spec *spec);
    bool (*acts_on)(const rc_stream *stream);
    const char *otherwise; /* follows the stream's name */
} stream_settings[] = {
    {gives_sort, has_stamps, "has no stamps, so `unsorted` does nothing; name them with `time`"},
    {gives_max_gap, can_have_gaps,
     "has no stamps, so `max_gap` does nothing; name them with `time`"},
    {gives_bgr, is_not_grey, "has grey frames, so `channels` does nothing"},
};

/* The stream's description, if that has the setting and it acts in no episode. */
static const rc_stream_spec *find_idle(const rc_spec *spec, const rc_index *index, int32_t stream,
                                       const struct stream_setting *setting) {
    const rc_stream_spec *idle = NULL;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_stream_spec *described = &spec->items[e->item].streams[stream];
        if (!setting->is_given(described))
            continue;
        if (setting->acts_on(&e->streams[stream]))
            return NULL;
        idle = described;
    }
    return idle;
}

static bool check_stream(const rc_spec *spec, const rc_index *index, rc_diagnostics *diagnostics,
                         int32_t stream, rc_error *error) {
    /* Only the files show that a PATH names an attribute. */
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_stream_spec *described = &spec->items[e->item].streams[stream];
        if (described->clock_key && e->streams[stream].is_constant)
            return rc_spec_fail(spec, described->line, error, RC_CONSTANT_TAKES_NO, described->name,
                                described->clock_key);
    }
    for (size_t i = 0; i < sizeof stream_settings / sizeof *stream_settings; i++) {
        const rc_stream_spec *idle = find_idle(spec, index, stream, &stream_settings[i]);
        if (!idle)
            continue;
        rc_spec_error(spec, idle->line, error, "'%s' %s", idle->name, stream_settings[i].otherwise);
        if (!rc_warn(diagnostics, error, "%s", error->message))
            return false;
    }
    return true;
}

static bool check_rate(const rc_spec *spec, const rc_index *index, rc_diagnostics *diagnostics,
                       rc_error *error) {
    const rc_item_spec *idle = NULL;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_item_spec *item = &spec->items[e->item];
        if (item->clock.hz == 0)
            continue;
        for (int32_t i = 0; i < spec->stream_count; i++)
            if (!e->streams[i].is_constant && item->streams[i].clock.hz == item->clock.hz)
                return true;
        idle = item;
    }
    if (!idle)
        return true;
    rc_spec_error(spec, idle->hz_line, error,
                  "every stream has a clock of its own, so `hz` does nothing; to resample, write "
                  "anchors: {hz: %g}",
                  idle->clock.hz);
    return rc_warn(diagnostics, error, "%s", error->message);
}

/* Whether the length of a step decides its value. */
static bool takes_ticks(const rc_index *index, const rc_output_spec *output) {
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++)
        for (int32_t i = 0; i < output->from_count; i++) {
            const rc_stream *stream = &e->streams[output->from[i]];
            bool takes = stream->interp == RC_INTERP_MEAN;
            for (size_t k = 0; k < stream->kinds.count; k++)
                takes |= stream->kinds.entries[k].kind == RC_KIND_INCREMENT;
            if (takes)
                return true;
        }
    return false;
}

static bool check_output(const rc_spec *spec, const rc_index *index, rc_diagnostics *diagnostics,
                         const rc_output_spec *output, rc_error *error) {
    if (output->hz == 0 || output->has_steps || takes_ticks(index, output))
        return true;
    rc_spec_error(
        spec, output->line, error,
        "'%s' has no `steps`, so its `hz` does nothing; to resample, write anchors: {hz: %g}",
        output->name, output->hz);
    return rc_warn(diagnostics, error, "%s", error->message);
}

static bool check_unused(const rc_spec *spec, rc_diagnostics *diagnostics, rc_error *error) {
    if (!spec->unused)
        return true;
    rc_spec_error(spec, spec->unused->line, error,
                  "no output or anchor names the stream '%s', so its settings do nothing",
                  spec->unused->name);
    return rc_warn(diagnostics, error, "%s", error->message);
}

bool rc_check_idle_settings(const rc_spec *spec, const rc_index *index, rc_diagnostics *diagnostics,
                            rc_error *error) {
    bool ok = check_unused(spec, diagnostics, error) && check_rate(spec, index, diagnostics, error);
    for (int32_t i = 0; ok && i < spec->stream_count; i++)
        ok = check_stream(spec, index, diagnostics, i, error);
    for (int32_t i = 0; ok && i < spec->output_count; i++)
        ok = check_output(spec, index, diagnostics, &spec->outputs[i], error);
    return ok;
}

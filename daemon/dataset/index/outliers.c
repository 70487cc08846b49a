#include "daemon/dataset/index/outliers.h"

/* Units lie a factor of 1,000 apart, and no robot records at over a megahertz. */
static const double suspect_ratio = 300, shortest_period = 1e-6;
enum { FEWEST_STAMPS = 8 };

/* Of the middle half, which stray stamps at the ends do not move. 0 if it is not known. */
static double period_of(const rc_stream *stream) {
    const rc_clock *clock = &stream->timeline.clock;
    int32_t first = clock->count / 4, last = clock->count - 1 - first;
    return clock->stamps && clock->count >= FEWEST_STAMPS
               ? (clock->stamps[last] - clock->stamps[first]) / (last - first)
               : 0;
}

static bool warn_of_period(rc_diagnostics *diagnostics, const rc_episode *first,
                           const rc_episode *end, int32_t stream, rc_error *error) {
    const rc_stream *model = NULL;
    for (const rc_episode *e = first; e < end; e++) {
        const rc_stream *own = &e->streams[stream];
        double period = period_of(own);
        if (period == 0)
            continue;
        if (period < shortest_period)
            return rc_warn(diagnostics, error,
                           "%s: %s has a row every %.3g s; check its clock's unit", e->file->path,
                           own->view.array.path, period);
        model = model ? model : own;
        double usual = period_of(model);
        if (period > usual * suspect_ratio || usual > period * suspect_ratio)
            return rc_warn(diagnostics, error,
                           "%s: %s has a row every %.3g s, but %s: %s every %.3g s; check "
                           "that their clocks have the same unit",
                           e->file->path, own->view.array.path, period,
                           model->view.array.file->path, model->view.array.path, usual);
    }
    return true;
}

/* Depth in millimetres beside depth in metres, say. Their default interpolations differ too. */
static bool warn_of_type(rc_diagnostics *diagnostics, const rc_episode *first,
                         const rc_episode *end, int32_t stream, rc_error *error) {
    const rc_view *model = &first->streams[stream].view;
    for (const rc_episode *e = first; e < end && !first->streams[stream].is_constant; e++) {
        const rc_view *own = &e->streams[stream].view;
        if (rc_dtype_is_float(own->row.dtype) != rc_dtype_is_float(model->row.dtype))
            return rc_warn(diagnostics, error,
                           "%s: %s is %s, but %s: %s is %s; check that they have the same unit",
                           e->file->path, own->array.path, rc_dtype_name(own->row.dtype),
                           first->file->path, model->array.path, rc_dtype_name(model->row.dtype));
    }
    return true;
}

bool rc_warn_of_outliers(const rc_index *index, rc_diagnostics *diagnostics, rc_error *error) {
    const rc_episode *all_end = index->episodes + index->episode_count;
    for (const rc_episode *first = index->episodes, *end = first; first < all_end; first = end) {
        while (end < all_end && end->item == first->item)
            end++;
        size_t before = diagnostics->warnings.count;
        /* Streams often share their clock, so one example is enough. */
        for (int32_t i = 0; i < index->stream_count && diagnostics->warnings.count == before; i++)
            if (!warn_of_period(diagnostics, first, end, i, error))
                return false;
        for (int32_t i = 0; i < index->stream_count; i++)
            if (!warn_of_type(diagnostics, first, end, i, error))
                return false;
    }
    return true;
}

/* Above what jitter does to the median of this many steps, and under 25 against 30 Hz. */
static const double tolerated_ratio = 1.15;

/* Between its anchors, in seconds; 0 if that is not known. */
static double anchor_step(const rc_episode *episode) {
    const rc_clock *clock = &episode->anchors.clock;
    if (!episode->in_seconds || episode->anchor_stream < 0 || episode->samples == 0 ||
        (clock->stamps && clock->count < FEWEST_STAMPS))
        return 0;
    return episode->streams[episode->anchor_stream].step;
}

static bool counts_in_rows(const rc_output_spec *output) {
    for (int32_t i = 0; output->hz == 0 && i < output->step_count; i++)
        if (output->steps[i] != 0)
            return true;
    return false;
}

bool rc_warn_of_rates(const rc_spec *spec, const rc_index *index, rc_diagnostics *diagnostics,
                      rc_error *error) {
    const rc_output_spec *output = spec->outputs, *end = output + spec->output_count;
    while (output < end && !counts_in_rows(output))
        output++;
    const rc_episode *fast = NULL, *slow = NULL;
    for (int32_t i = 0; output < end && i < index->episode_count; i++) {
        const rc_episode *e = &index->episodes[i];
        if (anchor_step(e) <= 0)
            continue;
        fast = !fast || anchor_step(e) < anchor_step(fast) ? e : fast;
        slow = !slow || anchor_step(e) > anchor_step(slow) ? e : slow;
    }
    if (!fast || anchor_step(slow) <= tolerated_ratio * anchor_step(fast))
        return true;
    rc_spec_error(
        spec, output->line, error,
        "the steps of '%s' count rows, but %s in %s has %.3g Hz and %s in %s has %.3g Hz, "
        "so its windows span different times; give it one rate with `hz: %.3g`",
        output->name, slow->name, slow->file->path, 1 / anchor_step(slow), fast->name,
        fast->file->path, 1 / anchor_step(fast), 1 / anchor_step(slow));
    return rc_warn(diagnostics, error, "%s", error->message);
}

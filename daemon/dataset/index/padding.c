#include "daemon/dataset/index/padding.h"

#include <stdlib.h>

static const double warned_share = 0.1;

typedef struct padding {
    rc_indexer *indexer;
    int32_t ends[RC_MAX_OUTPUTS][2]; /* each output's least and greatest step */
    bool warned[RC_MAX_STREAMS];
} padding;

static rc_target target_of(const rc_episode *e, const rc_output_spec *output, int32_t anchor,
                           int32_t step) {
    return rc_target_of(&e->anchors.clock, anchor, step, output->hz);
}

/* Without gaps a window is whole if its ends are. A base is read at the anchor. */
static bool is_complete(const padding *p, const rc_episode *e, int32_t anchor) {
    const rc_spec *spec = p->indexer->spec;
    for (int32_t o = 0; o < spec->output_count; o++) {
        const rc_output_spec *output = &spec->outputs[o];
        for (int32_t part = 0; output->is_complete && part < rc_output_part_count(output); part++) {
            const rc_stream *stream = &e->streams[rc_output_stream(output, part)];
            bool is_base = part >= output->from_count;
            const int32_t *steps = stream->has_gaps ? output->steps : p->ends[o];
            int32_t count = is_base ? 1 : stream->has_gaps ? output->step_count : 2;
            for (int32_t i = 0; i < count; i++)
                if (rc_pick_is_padding(rc_stream_pick_at(
                        stream, target_of(e, output, anchor, is_base ? 0 : steps[i]))))
                    return false;
        }
    }
    return true;
}

static bool list_complete(const padding *p, rc_episode *e, rc_error *error) {
    int32_t *kept = rc_arena_array(&p->indexer->index->arena, (size_t)e->samples, sizeof *kept);
    int32_t count = 0;
    if (!kept)
        return rc_fail_memory(error);
    for (int32_t anchor = e->first_anchor; anchor < e->first_anchor + e->samples; anchor++)
        if (is_complete(p, e, anchor))
            kept[count++] = anchor;
    e->kept = count < e->samples ? kept : NULL;
    e->samples = count;
    return true;
}

/* The spec has asked to lose the ends of windows, but may not know of a stream that is short. */
static bool warn_if_short(padding *p, const rc_episode *e, int32_t number, rc_error *error) {
    const rc_stream *stream = &e->streams[number];
    const rc_stream_spec *spec = &p->indexer->spec->items[e->item].streams[number];
    double first = rc_clock_time(&e->anchors.clock, e->first_anchor);
    double last = rc_clock_time(&e->anchors.clock, e->first_anchor + e->samples - 1);
    double lost = rc_stream_uncovered(stream, first, last);
    if (p->warned[number] || stream->is_constant || lost <= warned_share * (last - first) ||
        rc_doubts_have(spec->accept, RC_DOUBT_SHORT_STREAM))
        return true;
    p->warned[number] = true;
    return rc_warn(p->indexer->diagnostics, error,
                   "%s: %s misses %.3g s of its episode's %.3g s, and `complete` leaves those "
                   "anchors out; `accept: [short_stream]` says that this is meant",
                   e->file->path, stream->view.array.path, fmin(lost, last - first), last - first);
}

static bool keep_complete(padding *p, rc_episode *e, rc_error *error) {
    const rc_spec *spec = p->indexer->spec;
    bool any = false, has_gaps = false;
    for (const rc_output_spec *o = spec->outputs; o < spec->outputs + spec->output_count; o++)
        for (int32_t part = 0; o->is_complete && part < rc_output_part_count(o); part++) {
            any = true;
            has_gaps |= e->streams[rc_output_stream(o, part)].has_gaps;
            if (!warn_if_short(p, e, rc_output_stream(o, part), error))
                return false;
        }
    for (; any && e->samples > 0 && !is_complete(p, e, e->first_anchor); e->samples--)
        e->first_anchor++;
    while (any && e->samples > 0 && !is_complete(p, e, e->first_anchor + e->samples - 1))
        e->samples--;
    return !has_gaps || list_complete(p, e, error);
}

/* Says where the target lies, if that is in a gap or far outside the stream. */
static bool is_hidden(const rc_stream *stream, rc_target target, rc_error *where) {
    rc_pick pick = rc_stream_pick_at(stream, target);
    const rc_timeline *timeline = &stream->timeline;
    double early = rc_timeline_start(timeline) - target.time;
    double late = target.time - rc_timeline_end(timeline) - stream->held;
    int32_t row = stream->view.array.first_row + rc_timeline_row(timeline, pick.row);
    if (pick.cover == RC_COVER_GAP && stream->is_padded)
        rc_error_set(where, RC_ERROR_DATA, "is marked as padding at or after row %d", row);
    else if (pick.cover == RC_COVER_GAP)
        rc_error_set(where, RC_ERROR_DATA, "has a gap of %.3g s after row %d",
                     rc_clock_time(&timeline->clock, pick.row + 1) -
                         rc_clock_time(&timeline->clock, pick.row),
                     row);
    else if (fmax(early, late) > rc_default_max_gap(stream->step) + stream->precision)
        rc_error_set(where, RC_ERROR_DATA,
                     early > 0 ? "starts %.3g s after an anchor, with row %d"
                               : "ends %.3g s before an anchor, with row %d",
                     fmax(early, late), row);
    else
        return false;
    return true;
}

static const char *other_way(const rc_stream *stream, rc_target target) {
    if (target.time > rc_timeline_end(&stream->timeline))
        return "; or if that row stays valid, give the stream `latched: true`";
    return target.time < rc_timeline_start(&stream->timeline) || stream->is_padded
               ? ""
               : "; or if the stream is only sparse, give it a longer `max_gap`";
}

/* An output with steps has a mask unless it declines one, so these have just the anchor. */
static bool find_hidden(const rc_episode *e, const rc_output_spec *output, const rc_stream *stream,
                        rc_target *target, rc_error *where) {
    if (output->mask_name || output->declines_mask || output->is_complete || stream->is_constant)
        return false;
    /* Without gaps, the first and the last anchor lie furthest out. */
    int32_t stride = stream->has_gaps || e->samples < 2 ? 1 : e->samples - 1;
    for (int64_t sample = 0; sample < e->samples; sample += stride) {
        *target = target_of(e, output, rc_episode_sample_anchor(e, (int32_t)sample), 0);
        if (is_hidden(stream, *target, where))
            return true;
    }
    return false;
}

bool rc_output_hides_padding(const rc_output_spec *output, const rc_episode *episode) {
    for (int32_t part = 0; part < rc_output_part_count(output); part++)
        if (find_hidden(episode, output, &episode->streams[rc_output_stream(output, part)],
                        &(rc_target){0}, NULL))
            return true;
    return false;
}

static bool refuse_hidden(const rc_episode *e, const rc_output_spec *output,
                          const rc_stream_spec *spec, const rc_stream *stream, rc_error *error) {
    rc_target target;
    return rc_doubts_have(spec->accept, RC_DOUBT_HIDDEN_PADDING) ||
           !find_hidden(e, output, stream, &target, error) ||
           rc_doubt_fail(RC_DOUBT_HIDDEN_PADDING, spec->name, error,
                         "%s: %s %s, and '%s' has no mask to show that its value there is made up. "
                         "Leave those anchors out with `anchors: {complete: [%s]}`, or give the "
                         "output `mask: true`%s",
                         e->file->path, stream->view.array.path, error->message, output->name,
                         output->name, other_way(stream, target));
}

static bool settle_episode(void *context, rc_episode *e, rc_error *error) {
    padding *p = context;
    const rc_spec *spec = p->indexer->spec;
    if (e->samples > 0 && !keep_complete(p, e, error))
        return false;
    for (const rc_output_spec *o = spec->outputs; o < spec->outputs + spec->output_count; o++) {
        for (int32_t part = 0; part < rc_output_part_count(o); part++) {
            int32_t stream = rc_output_stream(o, part);
            if (!refuse_hidden(e, o, &spec->items[e->item].streams[stream], &e->streams[stream],
                               error))
                return false;
        }
    }
    return true;
}

bool rc_settle_padding(rc_indexer *indexer, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    padding p = {.indexer = indexer};
    for (int32_t o = 0; o < spec->output_count; o++) {
        const rc_output_spec *output = &spec->outputs[o];
        int32_t *ends = p.ends[o];
        ends[0] = ends[1] = output->steps[0];
        for (int32_t i = 1; i < output->step_count; i++) {
            ends[0] = output->steps[i] < ends[0] ? output->steps[i] : ends[0];
            ends[1] = output->steps[i] > ends[1] ? output->steps[i] : ends[1];
        }
    }
    return rc_indexer_sift(indexer, settle_episode, &p, error);
}

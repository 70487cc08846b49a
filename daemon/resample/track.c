#include "daemon/resample/track.h"

#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"

#include <sys/param.h>

/* A flag may have a column for each agent. */
enum { MOST_COLUMNS = 16, FIRST_BLOCK = 8, BLOCK_ROWS = 128, MOST_RUNS = 3 };

double rc_output_track_time(const rc_output_track *track, int32_t tick) {
    return rc_clock_time(&track->ticks, (int64_t)tick + track->is_next);
}

double rc_output_track_rate(const rc_output_track *track) {
    const rc_clock *clock = &track->stream.timeline.clock;
    double longest = rc_default_max_gap(track->stream.step), seconds = 0, steps = 0;
    if (!clock->stamps)
        return clock->rate;
    for (int32_t row = 1; row < clock->count; row++) {
        double step = clock->stamps[row] - clock->stamps[row - 1];
        seconds += step <= longest ? step : 0;
        steps += step <= longest;
    }
    return steps > 0 ? steps / seconds : 0;
}

rc_pick rc_output_track_pick(const rc_output_track *track, int32_t tick) {
    const rc_stream *stream = &track->stream;
    rc_track kernel_track = rc_stream_track(stream);
    if (stream->kinds.count && track->blends)
        kernel_track.interp = (uint8_t)rc_staged_interp(stream->interp);
    return rc_stream_mark_padding(
        stream, rc_pick_at(&kernel_track, (rc_target){rc_output_track_time(track, tick), false}));
}

static bool was_padding(const rc_stream *stream, int32_t row) {
    return stream->is_padded && stream->is_padded[row];
}

rc_row_choice rc_output_track_choose(const rc_output_track *track, int32_t tick) {
    const rc_stream *stream = &track->stream;
    const rc_timeline *timeline = &stream->timeline;
    int32_t last = timeline->clock.count - 1;
    if (tick == track->length - 1 && (track->keeps_last || track->ends_in_nan))
        return (rc_row_choice){stream->view.array.rows - 1, .is_pad = was_padding(stream, last)};
    if (tick == 0 && track->keeps_first)
        return (rc_row_choice){.is_pad = was_padding(stream, 0)};
    rc_pick pick = rc_output_track_pick(track, tick);
    bool is_pad = pick.cover == RC_COVER_GAP ||
                  (pick.cover == RC_COVER_OUTSIDE && was_padding(stream, pick.row));
    /* A flag of the first or the last row is set once, however many ticks that row lasts. */
    int32_t row = rc_timeline_row(timeline, pick.row);
    pick.row += track->keeps_first && row == 0 && pick.row < last;
    pick.row -= track->keeps_last && row == stream->view.array.rows - 1 && pick.row > 0;
    return (rc_row_choice){rc_timeline_row(timeline, pick.row),
                           pick.weight != 0 ? rc_timeline_row(timeline, pick.row + 1) : 0,
                           pick.weight, is_pad};
}

bool rc_output_track_has_padding(const rc_output_track *track) {
    for (int32_t tick = 0; track->stream.has_gaps && tick < track->length; tick++)
        if (rc_output_track_choose(track, tick).is_pad)
            return true;
    return false;
}

bool rc_output_track_advance(rc_output_track *track, rc_arena *arena, rc_error *error) {
    rc_clock *clock = &track->stream.timeline.clock;
    if (!clock->stamps) {
        clock->start += 1 / clock->rate;
        return true;
    }
    int32_t last = clock->count - 1;
    double *stamps = rc_arena_array(arena, (size_t)clock->count, sizeof *stamps);
    if (!stamps)
        return rc_fail_memory(error);
    for (int32_t row = 0; row < last; row++)
        stamps[row] = clock->stamps[row + 1];
    /* No stamp says when the last step ended, so it is as long as the others. */
    stamps[last] = clock->stamps[last] +
                   (last ? (clock->stamps[last] - clock->stamps[0]) / last : 1 / track->ticks.rate);
    double tick = rc_output_track_time(track, track->length - 1);
    if (fabs(stamps[last] - tick) <= 2 * track->stream.precision && tick > clock->stamps[last])
        stamps[last] = tick;
    clock->stamps = stamps;
    return true;
}

int32_t rc_output_track_lead(const rc_output_track *track) {
    int32_t lead = 0;
    while (lead < track->length - 1 &&
           rc_stream_starts_after(&track->stream,
                                  (rc_target){rc_output_track_time(track, lead), false}))
        lead++;
    return lead;
}

static void make_flag(rc_output_track *track, bool first, bool last) {
    track->keeps_first = first;
    track->keeps_last = last;
    if (rc_output_track_is_flag(track))
        track->spec.interp = track->stream.interp = RC_INTERP_PREVIOUS;
}

void rc_flag_by_name(rc_output_track *track, const char *path, const rc_layout_spec *layout) {
    static const char *const goes_on[] = {"mask", "masks", "discount", "discounts", NULL};
    rc_marks marks = rc_layouts[layout->kind].marks;
    bool counts_down =
        marks == RC_MARKS_PROGRESS && rc_marker_path(layout->paths[0]) != layout->paths[0];
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS && layout->paths[i]; i++)
        if (strcmp(rc_marker_path(layout->paths[i]), path) == 0)
            make_flag(track, marks == RC_MARKS_FIRST_ROW,
                      marks == RC_MARKS_LAST_ROW || counts_down);
    if (rc_output_track_is_flag(track) ||
        (track->spec.interp >= 0 && track->spec.interp != RC_INTERP_PREVIOUS) ||
        (track->spec.kinds.count && track->spec.kinds.entries->kind != RC_KIND_DISCRETE))
        return;
    rc_role role = rc_role_of(rc_last_part(path));
    make_flag(track, role == RC_ROLE_FIRST,
              role == RC_ROLE_LAST || (track->stream.view.row.elements == 1 &&
                                       rc_is_one_of(rc_last_part(path), goes_on)));
}

/* Runs of equal rows, from the last backwards. */
typedef struct equal_runs {
    int count; /* MOST_RUNS + 1 stands for any more */
    int32_t starts[MOST_RUNS + 1];
    char rows[MOST_RUNS + 1][MOST_COLUMNS * sizeof(double)];
} equal_runs;

static bool read_runs(rc_store *store, const rc_view *view, equal_runs *found, rc_error *error) {
    size_t size = rc_row_bytes(&view->row);
    char block[BLOCK_ROWS * sizeof *found->rows];
    for (int32_t end = view->array.rows, count; end > 0; end -= count) {
        count = MIN(end, found->count ? BLOCK_ROWS : FIRST_BLOCK);
        if (!rc_view_read(store, view, (rc_rows){NULL, end - count, count}, block, error))
            return false;
        for (int32_t i = count; i-- > 0;) {
            if (!found->count || memcmp(found->rows[found->count - 1], block + i * size, size) != 0)
                memcpy(found->rows[found->count++], block + i * size, size);
            found->starts[found->count - 1] = end - count + i;
            if (found->count > MOST_RUNS)
                return true;
        }
    }
    return true;
}

/* One value all through, but for the first row, or for an end that the ticks would miss. Any other
 * change is left as the loader takes it. */
bool rc_flag_by_values(rc_output_track *track, rc_store *store, rc_error *error) {
    const rc_view *view = &track->stream.view;
    const rc_timeline *timeline = &track->stream.timeline;
    int32_t last = view->array.rows - 1;
    equal_runs found = {0};
    if (view->row.elements > MOST_COLUMNS || last < 2)
        return true;
    if (!read_runs(store, view, &found, error))
        return false;
    double end = rc_clock_time(&track->ticks, track->length - 1) + track->stream.tolerance;
    int32_t reached = rc_timeline_row(timeline, rc_clock_row(&timeline->clock, end));
    bool ends = found.starts[0] == last || found.starts[0] > reached;
    if (found.count == 2 && found.starts[0] == 1 && view->row.elements == 1)
        make_flag(track,
                  rc_element_at(found.rows[1], view->row.dtype, 0) == 1 &&
                      rc_element_at(found.rows[0], view->row.dtype, 0) == 0,
                  false);
    if (rc_output_track_is_flag(track) || !ends)
        return true;
    if (found.count == 2)
        make_flag(track, false, found.starts[0] > 1);
    else if (found.count == MOST_RUNS && found.starts[1] == 1 && found.starts[0] > 2)
        make_flag(track, true, true);
    return true;
}

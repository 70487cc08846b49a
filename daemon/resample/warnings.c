/* What is legal in an episode, but makes up or drops many rows, and so is said. */
#include "daemon/resample/plan.h"

#include "daemon/dataset/rules.h"
#include "daemon/dataset/stated.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* An episode is cut short if a stream loses this share of its time. */
static const double lost_share = 0.2;

static void warn_of_gaps(rc_run *run, const rc_course *course) {
    const rc_timeline *timeline = &course->stream.timeline;
    const rc_clock *clock = &timeline->clock;
    double longest = 0;
    int32_t at = 0;
    for (int32_t row = 1; row < clock->count; row++)
        if (clock->stamps[row] - clock->stamps[row - 1] > longest)
            longest = clock->stamps[row] - clock->stamps[row - 1], at = row;
    /* A gap that holds hardly a tick makes up next to nothing. */
    if (longest * course->ticks.rate <= 2 || !rc_step_is_dropout(longest, course->stream.step))
        return;
    const rc_array *stamps = &course->stamps->source.array;
    char text[1024];
    snprintf(text, sizeof text, "%s: %s (%.3g s before row %d)", stamps->file->path, stamps->path,
             longest, stamps->first_row + rc_timeline_row(timeline, at));

    rc_remarks_add(&run->remarks, RC_REMARK_GAP, text, longest);
}

/* The stamps themselves are written anew. */
static bool bridges_gaps(const rc_course *course) {
    const rc_array *array = &course->stream.view.array;
    return course->stamps && course->blends && course->spec.max_gap == 0 &&
           (array->row.elements > 1 ||
            strcmp(array->object, course->stamps->source.array.object) != 0);
}

void rc_warn_of_times(rc_run *run, const rc_course *courses, int32_t count) {
    const rc_course *longest = NULL;
    double most = 0;
    for (const rc_course *course = courses; course < courses + count; course++) {
        const rc_timeline *timeline = &course->stream.timeline;
        double span = rc_timeline_end(timeline) - rc_timeline_start(timeline);
        double steps = 2 / course->ticks.rate + 2 * span / timeline->clock.count;
        double lost = span - (course->ticks.count - 1) / course->ticks.rate;
        if (lost > steps && lost > lost_share * span && lost > most)
            most = lost, longest = course;
        bool is_new = bridges_gaps(course);
        for (const rc_course *other = courses; is_new && other < course; other++)
            is_new = other->stamps != course->stamps || !bridges_gaps(other);
        if (is_new)
            warn_of_gaps(run, course);
    }
    if (longest) {
        const rc_array *array = &longest->stream.view.array;
        char text[1024];
        snprintf(text, sizeof text, "%s: %s (%.3g s)", array->file->path, array->path, most);
        rc_remarks_add(&run->remarks, RC_REMARK_CUT, text, most);
    }
}

void rc_warn_of_layout(rc_run *run, const rc_file *file, const char *doubt) {
    if (!doubt)
        return;
    char text[1024];
    snprintf(text, sizeof text, "%s (%s)", file->path, doubt);
    rc_remarks_add(&run->remarks, RC_REMARK_LAYOUT, text, 0);
}

void rc_warn_of_rate(rc_run *run, const rc_file *file, double hz, double stated_hz) {
    if (!rc_rates_differ(hz, stated_hz))
        return;
    char text[1024];
    snprintf(text, sizeof text, "%s (%g Hz, read at %g)", file->path, stated_hz, hz);
    rc_remarks_add(&run->remarks, RC_REMARK_RATE, text, 0);
}

void rc_warn_of_rotations(rc_run *run, const char *name, const rc_course *courses, int32_t count) {
    static const char *const hints[] = {
        "quat",        "euler", "rotation",          "_rot", "rot_", "rpy", "yaw", "_ori",
        "orientation", "pose",  "cartesian_position"};
    bool blends = false, has_kinds = false, is_hinted = false;
    for (const rc_course *course = courses; course < courses + count; course++) {
        blends |= course->blends;
        has_kinds |= course->spec.kinds.count > 0;
    }
    for (size_t i = 0; i < sizeof hints / sizeof *hints; i++)
        is_hinted |= strcasestr(name, hints[i]) != NULL;
    if (blends && is_hinted && !has_kinds)
        rc_remarks_add(&run->remarks, RC_REMARK_ROTATION, name, 0);
}

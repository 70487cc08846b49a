#include "daemon/resample/flags.h"

#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"

#include <sys/param.h>

/* A flag may have a column for each agent. */
enum { MOST_COLUMNS = 16, FIRST_BLOCK = 8, BLOCK_ROWS = 128, MOST_RUNS = 3 };

static void make_flag(rc_output_track *course, bool first, bool last) {
    course->keeps_first = first;
    course->keeps_last = last;
    if (rc_output_track_is_flag(course))
        course->spec.interp = course->stream.interp = RC_INTERP_PREVIOUS;
}

void rc_flag_by_name(rc_output_track *course, const char *path, const rc_layout_spec *layout) {
    static const char *const goes_on[] = {"mask", "masks", "discount", "discounts", NULL};
    rc_marks marks = rc_layouts[layout->kind].marks;
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS && layout->paths[i]; i++)
        if (strcmp(rc_marker_path(layout->paths[i]), path) == 0)
            make_flag(course, marks == RC_MARKS_FIRST_ROW, marks == RC_MARKS_LAST_ROW);
    if (rc_output_track_is_flag(course) ||
        (course->spec.interp >= 0 && course->spec.interp != RC_INTERP_PREVIOUS) ||
        (course->spec.kinds.count && course->spec.kinds.entries->kind != RC_KIND_DISCRETE))
        return;
    rc_role role = rc_role_of(rc_last_part(path));
    make_flag(course, role == RC_ROLE_FIRST,
              role == RC_ROLE_LAST || (course->stream.view.row.elements == 1 &&
                                       rc_is_one_of(rc_last_part(path), goes_on)));
}

/* Stretches of equal rows, from the last backwards. */
typedef struct runs {
    int count; /* MOST_RUNS + 1 stands for any more */
    int32_t starts[MOST_RUNS + 1];
    char rows[MOST_RUNS + 1][MOST_COLUMNS * sizeof(double)];
} runs;

static bool read_runs(rc_store *store, const rc_view *view, runs *found, rc_error *error) {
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
bool rc_flag_by_values(rc_output_track *course, rc_store *store, rc_error *error) {
    const rc_view *view = &course->stream.view;
    const rc_timeline *timeline = &course->stream.timeline;
    int32_t last = view->array.rows - 1;
    runs found = {0};
    if (view->row.elements > MOST_COLUMNS || last < 2)
        return true;
    if (!read_runs(store, view, &found, error))
        return false;
    double end = rc_clock_time(&course->ticks, course->length - 1) + course->stream.tolerance;
    int32_t reached = rc_timeline_row(timeline, rc_clock_row(&timeline->clock, end));
    bool ends = found.starts[0] == last || found.starts[0] > reached;
    if (found.count == 2 && found.starts[0] == 1 && view->row.elements == 1)
        make_flag(course,
                  rc_element_at(found.rows[1], view->row.dtype, 0) == 1 &&
                      rc_element_at(found.rows[0], view->row.dtype, 0) == 0,
                  false);
    if (rc_output_track_is_flag(course) || !ends)
        return true;
    if (found.count == 2)
        make_flag(course, false, found.starts[0] > 1);
    else if (found.count == MOST_RUNS && found.starts[1] == 1 && found.starts[0] > 2)
        make_flag(course, true, true);
    return true;
}

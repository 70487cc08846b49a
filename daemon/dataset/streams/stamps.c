#include "daemon/dataset/streams/stamps.h"

#include "kernels/pick.h"

#include <math.h>
#include <stdlib.h>

static const int64_t nanoseconds_per_second = 1000000000;

long double rc_instant_seconds(rc_instant instant) {
    return instant.ticks / (long double)instant.per_second;
}

double rc_timeline_start(const rc_timeline *timeline) {
    return rc_clock_time(&timeline->clock, 0);
}

double rc_timeline_end(const rc_timeline *timeline) {
    return rc_clock_time(&timeline->clock, timeline->clock.count - 1);
}

static bool open_column(const rc_input *input, const rc_location *location, const char *path,
                        rc_columns column, rc_view *view, rc_error *error) {
    rc_source_spec source = {.path = path, .columns = column, .constant = RC_CONSTANT_NEVER};
    if (!rc_view_open(input, location, &source, view, error))
        return false;
    if (view->array.rows > RC_MAX_STAMPS)
        return rc_array_fail(&view->array, error,
                             "has %d rows, but an episode's clock may have at most %d; cut it into "
                             "episodes with `layout`, or give `hz`",
                             view->array.rows, RC_MAX_STAMPS);
    return view->row.elements == 1 ||
           rc_fail(error, RC_ERROR_DATA,
                   "%s: %s has %ld numbers a row, but a clock has one; choose it with time: "
                   "{path: ..., column: N}",
                   input->file->path, view->array.path, view->row.elements);
}

/* Either half may be the whole clock by mistake, and the sum would then count some time twice. A
 * recorder that forgets to carry stays under two units. */
static bool check_halves(const rc_stamps *stamps, int32_t row, long double ticks, long double nanos,
                         int64_t scale, rc_error *error) {
    const rc_array *first = &stamps->source.array, *second = &stamps->nanos.array;
    if (isfinite(ticks) && ticks != floorl(ticks))
        return rc_array_fail(first, error,
                             "row %d is %.17Lg, but the first half of a clock is a whole number; "
                             "if this is the whole clock, leave out `nanos`",
                             first->first_row + row, ticks);
    if (fabsl(nanos) >= 2 * (long double)scale)
        return rc_array_fail(second, error,
                             "row %d is %.0Lf ns, more than the first half's unit; if this is the "
                             "whole clock, write time: {path: %s, unit: ns}",
                             second->first_row + row, nanos, second->path);
    return true;
}

bool rc_stamps_load(rc_store *store, rc_stamps *stamps, bool strict, long double *ticks,
                    rc_error *error) {
    const rc_array *first = &stamps->source.array, *second = &stamps->nanos.array;
    stamps->ticks = ticks;
    if (!rc_view_read_column(store, &stamps->source, ticks, error))
        return false;
    if (!second->file)
        return true;
    if (second->rows != first->rows)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s has %d rows, but its second half %s has %d",
                       first->file->path, first->path, first->rows, second->path, second->rows);
    long double *nanos = malloc((size_t)second->rows * sizeof *nanos);
    bool ok =
        nanos ? rc_view_read_column(store, &stamps->nanos, nanos, error) : rc_fail_memory(error);
    int64_t scale = nanoseconds_per_second / stamps->per_second;
    for (int32_t row = 0; ok && row < first->rows; row++) {
        ok = !strict || check_halves(stamps, row, ticks[row], nanos[row], scale, error);
        ticks[row] = ticks[row] * (long double)scale + nanos[row];
    }
    stamps->per_second = nanoseconds_per_second;
    free(nanos);
    return ok;
}

bool rc_stamps_read(const rc_input *input, const rc_location *location, const rc_spec *spec,
                    const rc_time_spec *time, rc_stamps *stamps, rc_error *error) {
    *stamps = (rc_stamps){.per_second = time->per_second ? time->per_second : 1};
    const rc_view *view = &stamps->source;
    if (!open_column(input, location, time->path, time->column, &stamps->source, error))
        return false;
    if (!time->per_second && !rc_dtype_is_float(view->row.dtype))
        return rc_spec_fail(spec, time->line, error,
                            "the stamps in %s: %s are %s, so they need a unit: write time: {path: "
                            "%s, unit: s, ms, us or ns}",
                            input->file->path, view->array.path, rc_dtype_name(view->row.dtype),
                            time->path);
    long double *ticks = rc_arena_array(input->arena, (size_t)view->array.rows, sizeof *ticks);
    if (!ticks)
        return rc_fail_memory(error);
    return (!time->nanos ||
            open_column(input, location, time->nanos, (rc_columns){0}, &stamps->nanos, error)) &&
           rc_stamps_load(input->store, stamps, true, ticks, error);
}

bool rc_stamps_are_too_late(const rc_stamps *stamps) {
    return stamps->ticks[0] > 1e11L * (long double)stamps->per_second;
}

bool rc_stamps_lack_unit(const rc_stamps *stamps, const rc_time_spec *time) {
    return !time->per_second && !time->nanos && rc_stamps_are_too_late(stamps);
}

static void note_flaw(rc_stamp_flaw *flaw, int32_t row, double size) {
    if (flaw->count++ == 0)
        *flaw = (rc_stamp_flaw){1, row, row, size};
    else if (size > flaw->worst)
        flaw->worst_row = row, flaw->worst = size;
}

rc_stamp_flaws rc_stamps_scan(const rc_stamps *stamps, int32_t rows, bool zero_is_unset,
                              double *steps) {
    rc_stamp_flaws flaws = {.earliest = INFINITY};
    long double before = NAN;
    double travel = 0;
    for (int32_t row = 0; row < rows; row++) {
        long double stamp = stamps->ticks[row];
        bool is_usable = fabsl(stamp) <= 0x1p100L;
        if (!is_usable) {
            note_flaw(&flaws.out_of_range, row, 0);
            if (!(is_usable = isfinite(stamp)))
                note_flaw(&flaws.not_finite, row, 0);
        } else if (zero_is_unset && stamp == 0) {
            note_flaw(&flaws.unset, row, 0);
            is_usable = false;
        }
        double step = is_usable ? (double)(stamp - before) : NAN;
        if (steps)
            steps[row] = step;
        if (is_usable)
            before = stamp;
        if (step > 0) {
            travel += step;
            continue;
        }
        if (step <= 0) {
            note_flaw(step < 0 ? &flaws.backward : &flaws.repeated, row, -step);
            travel -= step;
        }
        if (is_usable)
            flaws.earliest = fminl(flaws.earliest, stamp);
    }
    flaws.travel = travel;
    return flaws;
}

bool rc_stamps_check(const rc_stamps *stamps, int32_t rows, bool sort, rc_instant *earliest,
                     rc_error *error) {
    const rc_array *array = &stamps->source.array;
    const long double *ticks = stamps->ticks;
    rc_stamp_flaws flaws = rc_stamps_scan(stamps, rows, false, NULL);
    int32_t invalid = flaws.out_of_range.count ? flaws.out_of_range.first_row : rows;
    int32_t row = flaws.backward.first_row;
    *earliest = (rc_instant){flaws.earliest, stamps->per_second};
    if (!sort && flaws.backward.count && row < invalid)
        return rc_array_fail(array, error,
                             "the clock runs backwards at row %d, by %.6Lg s; if the rows "
                             "are only out of order, give the stream `unsorted: sort`",
                             array->first_row + row,
                             (ticks[row - 1] - ticks[row]) / (long double)stamps->per_second);
    return invalid == rows ||
           rc_array_fail(array, error, "the clock is %s at row %d",
                         isnan(ticks[invalid]) ? "NaN" : "infinite or absurdly large",
                         array->first_row + invalid);
}

static int compare_rows(const void *a, const void *b, void *ticks) {
    int32_t x = *(const int32_t *)a, y = *(const int32_t *)b;
    long double at_x = ((const long double *)ticks)[x], at_y = ((const long double *)ticks)[y];
    return at_x != at_y ? (at_x < at_y ? -1 : 1) : (x > y) - (x < y);
}

long double rc_stamps_resolution(const rc_stamps *stamps, long double first, long double last) {
    rc_dtype dtype = stamps->source.row.dtype;
    return !rc_dtype_is_float(dtype) || stamps->nanos.array.rows
               ? 1
               : rc_dtype_resolution(dtype, fmaxl(fabsl(first), fabsl(last)));
}

bool rc_stamps_are_narrow(const rc_stamps *stamps) {
    return rc_dtype_is_float(stamps->source.row.dtype) && stamps->source.row.dtype != RC_FLOAT64;
}

bool rc_stamps_are_coarse(const rc_stamps *stamps, long double first, long double last,
                          long double tolerance) {
    return rc_stamps_are_narrow(stamps) && rc_stamps_resolution(stamps, first, last) > tolerance;
}

static bool check_repeats(const rc_stamps *stamps, const rc_timeline *timeline, int32_t rows,
                          int32_t first_repeat, rc_error *error) {
    const rc_array *array = &stamps->source.array;
    int32_t repeats = rows - timeline->clock.count;
    if (repeats == 0)
        return true;
    long double first = stamps->ticks[timeline->file_rows[0]];
    long double last = stamps->ticks[timeline->file_rows[timeline->clock.count - 1]];
    /* Rounding made these repeats, so dropping them would drop real rows. */
    if (rc_stamps_are_coarse(stamps, first, last, (last - first) / (rows - 1)))
        return rc_array_fail(
            array, error,
            "the clock repeats in %d of %d rows, first at row %d, because %s "
            "resolves only %.3Lg s at stamps this large; give `hz` instead of `time`",
            repeats, rows, array->first_row + first_repeat, rc_dtype_name(stamps->source.row.dtype),
            rc_stamps_resolution(stamps, first, last) / (long double)stamps->per_second);
    if (repeats > rows / 2)
        return rc_array_fail(array, error,
                             "the clock repeats in %d of %d rows, first at row %d; if the rows "
                             "are evenly spaced, give `hz` instead of `time`",
                             repeats, rows, array->first_row + first_repeat);
    return true;
}

/* Whole seconds are exact in every unit, and what they leave is small. */
static long double split_off_seconds(rc_instant origin, long double *fraction) {
    long double whole = floorl(rc_instant_seconds(origin));
    origin.ticks -= whole * (long double)origin.per_second;
    *fraction = rc_instant_seconds(origin);
    return whole;
}

long double rc_stamps_ticks_at(const rc_stamps *stamps, rc_instant origin, double seconds) {
    long double unit = (long double)stamps->per_second, fraction;
    long double whole = split_off_seconds(origin, &fraction);
    return whole * unit + (fraction + seconds) * unit;
}

/* Fills the timeline from `order`, which it compacts. Returns the first row that repeats. */
static int32_t narrow(const rc_stamps *stamps, int32_t *order, int32_t rows, rc_instant origin,
                      double latency, double *seconds, int32_t *count) {
    long double unit = (long double)stamps->per_second, fraction;
    long double whole = split_off_seconds(origin, &fraction);
    int32_t first_repeat = -1;
    *count = 0;
    for (int32_t i = 0; i < rows; i++) {
        double time =
            (double)((stamps->ticks[order[i]] - whole * unit) / unit - fraction) - latency;
        if (*count > 0 && time == seconds[*count - 1]) {
            first_repeat = first_repeat < 0 ? order[i] : first_repeat;
            --*count; /* of equal stamps the last counts */
        }
        seconds[*count] = time;
        order[(*count)++] = order[i];
    }
    return first_repeat;
}

bool rc_stamps_timeline(const rc_stamps *stamps, int32_t rows, rc_instant origin, double latency,
                        rc_arena *arena, rc_timeline *timeline, rc_error *error) {
    bool sorted = true, distinct = true;
    for (int32_t row = 1; row < rows; row++)
        sorted &= stamps->ticks[row] >= stamps->ticks[row - 1];
    double *seconds = rc_arena_array(arena, (size_t)rows, sizeof *seconds);
    int32_t *order = malloc((size_t)rows * sizeof *order);
    bool ok = (seconds && order) || rc_fail_memory(error);
    if (ok) {
        for (int32_t row = 0; row < rows; row++)
            order[row] = row;
        if (!sorted)
            qsort_r(order, (size_t)rows, sizeof *order, compare_rows, (void *)stamps->ticks);
        *timeline = (rc_timeline){{.stamps = seconds}, order};
        int32_t first_repeat =
            narrow(stamps, order, rows, origin, latency, seconds, &timeline->clock.count);
        distinct = first_repeat < 0;
        ok = check_repeats(stamps, timeline, rows, first_repeat, error);
        timeline->file_rows = NULL;
    }
    if (ok && !(sorted && distinct)) {
        int32_t *kept = rc_arena_array(arena, (size_t)timeline->clock.count, sizeof *kept);
        ok = kept || rc_fail_memory(error);
        for (int32_t i = 0; ok && i < timeline->clock.count; i++)
            kept[i] = order[i];
        timeline->file_rows = kept;
    }
    free(order);
    return ok;
}

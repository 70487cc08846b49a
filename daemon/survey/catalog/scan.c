#include "daemon/survey/catalog/scan.h"

#include "daemon/dataset/rules/rules.h"
#include "daemon/dataset/streams/stamps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 20 };

rc_position rc_scan_position(const rc_scan *scan, int32_t row) {
    const rc_array *array = &scan->view.array;
    return (rc_position){array->file->path, array->path, row < 0 ? -1 : array->first_row + row};
}

static void note(rc_scan *scan, rc_warning_kind kind, int32_t row, int64_t times, double size) {
    if (times)
        rc_finding_note(&scan->profile.findings[kind], rc_scan_position(scan, row), times, size);
}

void rc_scan_note_fault(rc_scan *scan, rc_warning_kind kind, const char *detail) {
    scan->profile.findings[kind] = (rc_finding){1, 1, rc_scan_position(scan, -1), 0, detail};
}

const char *rc_scan_reason(const rc_scan *scan, const char *message) {
    const rc_array *array = &scan->view.array;
    size_t prefix = strlen(array->file->path) + strlen(array->path) + 2 * strlen(": ");
    return strlen(message) > prefix ? message + prefix : message;
}

typedef struct value_scan {
    rc_scan *scan;
    int64_t elements;
    double *row, *before;
    int32_t nan_rows; /* all NaN, directly before the row at hand */
} value_scan;

/* Returns how many are NaN. */
static int64_t widen(const value_scan *s, const char *stored) {
    const rc_view_cell *cells = s->scan->cells;
    rc_dtype dtype = s->scan->view.row.dtype;
    int64_t nans = 0;
    for (int64_t i = 0; i < s->elements; i++) {
        s->row[i] = cells ? rc_element_double(stored + cells[i].offset, cells[i].dtype, 0)
                          : rc_element_double(stored, dtype, (size_t)i);
        nans += isnan(s->row[i]) != 0;
    }
    return nans;
}

/* Returns whether it holds an infinity. */
static bool note_columns(const value_scan *s, int32_t row, int64_t first) {
    rc_profile *profile = &s->scan->profile;
    const double *values = s->row + first, *before = s->before + first;
    bool infinite = false;
    for (int32_t i = 0; i < profile->column_count; i++) {
        rc_column_profile *column = &profile->columns[i];
        if (!isfinite(values[i])) {
            column->has_nan |= isnan(values[i]) != 0;
            column->has_infinity |= !isnan(values[i]);
            infinite |= !isnan(values[i]);
            continue;
        }
        rc_column_note(column, values[i] + 0.0); /* no -0 */
        profile->changes |= row > 0 && values[i] != before[i] && rc_column_is_signal(column);
    }
    return infinite;
}

static void note_row(value_scan *s, int32_t row, const char *stored) {
    rc_scan *scan = s->scan;
    const rc_profile *profile = &scan->profile;
    int64_t nans = widen(s, stored);
    if (profile->evidence)
        rc_evidence_add(profile->evidence, scan->view.array.first_row + row, s->row);
    if (nans == s->elements) {
        s->nan_rows++;
        return;
    }
    if (nans || s->nan_rows)
        note(scan, RC_WARN_NAN, row - s->nan_rows, s->nan_rows + (nans > 0), 0);
    for (int32_t i = 0; s->nan_rows && i < profile->column_count; i++)
        profile->columns[i].has_nan = true;
    s->nan_rows = 0;
    bool infinite = false;
    for (int64_t first = 0; first < s->elements; first += profile->column_count)
        infinite |= note_columns(s, row, first);
    if (infinite)
        note(scan, RC_WARN_INFINITY, row, 1, 0);
    double *spare = s->before;
    s->before = s->row;
    s->row = spare;
}

static bool open_evidence(rc_scan *scan, rc_error *error) {
    rc_profile *profile = &scan->profile;
    rc_stream_spec plain = rc_plain_stream(profile->path, 0);
    if (!rc_stream_needs_evidence(&plain, &profile->row))
        return true;
    if (!(profile->evidence = rc_evidence_open(&profile->row)))
        return rc_fail_memory(error);
    rc_evidence_begin(profile->evidence, scan->view.array.path, scan->episode);
    return true;
}

static bool scan_values(rc_store *store, rc_scan *scan, rc_error *error) {
    const rc_array *array = &scan->view.array;
    size_t row_bytes = rc_row_bytes(&array->row), fitting = BLOCK_BYTES / row_bytes + 1;
    int32_t block = fitting < (size_t)array->rows ? (int32_t)fitting : array->rows;
    int64_t elements = scan->profile.row.elements;
    char *stored = malloc(block * row_bytes);
    double *two_rows = calloc(2 * (size_t)elements, sizeof *two_rows);
    bool ok = stored && two_rows ? open_evidence(scan, error) : rc_fail_memory(error);
    value_scan s = {scan, elements, two_rows, ok ? two_rows + elements : NULL, 0};
    for (int64_t done = 0; ok && done < array->rows; done += block) {
        rc_rows part = rc_rows_part((rc_rows){NULL, 0, array->rows}, (int32_t)done, block);
        ok = rc_array_read(store, array, part, stored, error);
        for (int32_t i = 0; ok && i < part.count; i++)
            note_row(&s, part.first + i, stored + i * row_bytes);
    }
    if (ok && s.nan_rows == array->rows)
        note(scan, RC_WARN_ALL_NAN, -1, 1, 0);
    else if (ok && s.nan_rows > 0)
        note(scan, RC_WARN_TRAILING_NAN, array->rows - s.nan_rows, 1, s.nan_rows);
    free(two_rows);
    free(stored);
    return ok;
}

static bool scan_frames(rc_store *store, rc_scan *scan, rc_error *error) {
    int32_t count = scan->view.array.rows, rows[] = {0, count / 2, count - 1};
    if (count < 3)
        return true;
    size_t size = rc_row_bytes(&scan->view.row);
    char *frames = malloc(3 * size);
    bool ok = frames ? rc_view_read(store, &scan->view, (rc_rows){rows, 0, 3}, frames, error)
                     : rc_fail_memory(error);
    if (ok && memcmp(frames, frames + size, 2 * size) == 0)
        note(scan, RC_WARN_FROZEN, -1, 1, 0);
    free(frames);
    return ok;
}

/* Sets the clock's `largest`, and returns whether its stamps are dates. */
static bool measure_stamps(rc_clock_profile *clock, const long double *ticks, int32_t rows) {
    int32_t zeros = 0;
    double largest = 0;
    for (int32_t row = 0; row < rows; row++) {
        double size = fabs((double)ticks[row]);
        zeros += size == 0;
        largest = size > largest && isfinite(size) ? size : largest;
    }
    clock->largest = largest;
    /* A clock that counts nanoseconds from 0 passes through the size of epoch seconds. */
    bool from_zero = zeros == 1 && ticks[0] == 0 && rows > 2 && ticks[1] < ticks[rows - 1] * 0.9L;
    return rc_epoch_unit(largest) && !from_zero;
}

/* Sizes are in the clock's own ticks. `steps` has room for twice the rows. */
static void note_stamps(rc_scan *scan, const rc_stamps *stamps, double *steps) {
    rc_clock_profile *clock = &scan->profile.clock;
    int32_t rows = scan->view.array.rows, end = rows, even = 0;
    while (end > 1 && isnan(stamps->ticks[end - 1]))
        end--;
    note(scan, RC_WARN_TRAILING_NAN, end, end < rows, rows - end);
    rc_stamp_flaws flaws =
        rc_stamps_scan(stamps, end, measure_stamps(clock, stamps->ticks, rows), steps);
    note(scan, RC_WARN_NAN_STAMPS, flaws.not_finite.first_row, flaws.not_finite.count, 0);
    note(scan, RC_WARN_ZERO_STAMPS, flaws.unset.first_row, flaws.unset.count, 0);
    /* Rounding then moves a stamp by a good part of a step, and makes repeats and gaps itself. */
    if (clock->largest > 0 && rows > 1 &&
        rc_stamps_are_coarse(stamps, 0, clock->largest, 0.05 * flaws.travel / (rows - 1))) {
        note(scan, RC_WARN_COARSE_STAMPS, -1, 1,
             (double)rc_stamps_resolution(stamps, 0, clock->largest));
        return;
    }
    note(scan, RC_WARN_BACKWARD_STAMPS, flaws.backward.worst_row, flaws.backward.count,
         flaws.backward.worst);
    note(scan, RC_WARN_REPEATED_STAMPS, flaws.repeated.first_row, flaws.repeated.count,
         (double)flaws.repeated.count / rows);
    double usual = rc_median_step(memcpy(steps + end, steps, (size_t)end * sizeof *steps), end);
    for (int32_t row = 0; row < end; row++) {
        even += fabs(steps[row] - usual) < usual / 4;
        if (steps[row] > 0 && rc_step_is_dropout(steps[row], usual)) {
            note(scan, RC_WARN_GAP, row, 1, steps[row]);
        } else if (steps[row] > 0) {
            clock->span += steps[row];
            clock->steps++;
        }
    }
    scan->discarded = clock->is_first_column && (flaws.backward.count || even < 0.8 * (rows - 1));
}

static bool scan_stamps(rc_store *store, rc_scan *scan, rc_error *error) {
    size_t rows = (size_t)scan->view.array.rows;
    rc_stamps stamps = {scan->view, scan->nanos, .per_second = 1};
    long double *ticks = malloc(rows * sizeof *ticks);
    double *steps = malloc(2 * rows * sizeof *steps);
    bool ok = ticks && steps ? rc_stamps_load(store, &stamps, false, ticks, error)
                             : rc_fail_memory(error);
    /* Back to the unit of the first half, which the profile describes. */
    for (size_t row = 0; ok && stamps.per_second > 1 && row < rows; row++)
        ticks[row] /= (long double)stamps.per_second;
    if (ok)
        note_stamps(scan, &stamps, steps);
    free(steps);
    free(ticks);
    return ok;
}

bool rc_scan_run(rc_store *store, rc_scan *scan, rc_error *error) {
    rc_profile *profile = &scan->profile;
    bool has_frames = profile->kind == RC_STREAM_NUMBERS || profile->image;
    bool ok = true;
    if (profile->kind == RC_STREAM_CLOCK)
        ok = scan_stamps(store, scan, error);
    else if (profile->columns)
        ok = scan_values(store, scan, error);
    else if (has_frames && scan->wants_frames)
        ok = scan_frames(store, scan, error);
    if (!ok && error->status != RC_ERROR_DATA)
        return false;
    if (!ok)
        rc_scan_note_fault(scan, RC_WARN_UNREADABLE,
                           rc_builder_copy(&scan->builder, rc_scan_reason(scan, error->message)));
    return rc_builder_check(&scan->builder, error);
}

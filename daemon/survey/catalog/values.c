/* Reads a stream's rows, and notes what each column does. */
#include "daemon/survey/catalog/inspection.h"

#include "daemon/dataset/rules/rules.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 20 };

typedef struct scan {
    rc_inspection *inspection;
    int64_t elements;
    double *row, *before;
    int32_t blank_rows; /* all NaN, directly before the row at hand */
} scan;

/* Returns how many are NaN. */
static int64_t widen(const scan *s, const char *stored) {
    const rc_view_cell *cells = s->inspection->cells;
    rc_dtype dtype = s->inspection->view.row.dtype;

    int64_t nans = 0;
    for (int64_t i = 0; i < s->elements; i++) {
        s->row[i] = cells ? rc_element_double(stored + cells[i].offset, cells[i].dtype, 0)
                          : rc_element_double(stored, dtype, (size_t)i);
        nans += isnan(s->row[i]) != 0;
    }
    return nans;
}

/* Returns whether it holds an infinity. */
static bool note_line(const scan *s, int32_t row, int64_t first) {
    rc_profile *profile = &s->inspection->profile;
    const double *line = s->row + first, *before = s->before + first;
    bool infinite = false;
    for (int32_t i = 0; i < profile->column_count; i++) {
        rc_column_profile *column = &profile->columns[i];
        if (!isfinite(line[i])) {
            column->has_nan |= isnan(line[i]) != 0;
            column->has_infinity |= !isnan(line[i]);
            infinite |= !isnan(line[i]);
            continue;
        }
        rc_column_note(column, line[i] + 0.0); /* no -0 */
        profile->changes |= row > 0 && line[i] != before[i] && rc_column_is_signal(column);
    }
    return infinite;
}

static void note_row(scan *s, int32_t row, const char *stored) {
    rc_inspection *inspection = s->inspection;
    const rc_profile *profile = &inspection->profile;
    int64_t nans = widen(s, stored);
    if (profile->evidence)
        rc_evidence_add(profile->evidence, inspection->view.array.first_row + row, s->row);
    if (nans == s->elements) {
        s->blank_rows++;
        return;
    }
    if (nans || s->blank_rows)
        rc_inspection_note(inspection, RC_SYMPTOM_NAN, row - s->blank_rows,
                           s->blank_rows + (nans > 0), 0);
    for (int32_t i = 0; s->blank_rows && i < profile->column_count; i++)
        profile->columns[i].has_nan = true;
    s->blank_rows = 0;
    bool infinite = false;
    for (int64_t first = 0; first < s->elements; first += profile->column_count)
        infinite |= note_line(s, row, first);
    if (infinite)
        rc_inspection_note(inspection, RC_SYMPTOM_INFINITY, row, 1, 0);
    double *spare = s->before;
    s->before = s->row;
    s->row = spare;
}

static bool open_evidence(rc_inspection *inspection, rc_error *error) {
    rc_profile *profile = &inspection->profile;
    rc_stream_spec plain = rc_plain_stream(profile->path, 0);
    if (!rc_stream_needs_evidence(&plain, &profile->row))
        return true;
    if (!(profile->evidence = rc_evidence_open(&profile->row)))
        return rc_fail_memory(error);
    rc_evidence_begin(profile->evidence, inspection->view.array.path, inspection->episode);
    return true;
}

bool rc_inspect_values(rc_store *store, rc_inspection *inspection, rc_error *error) {
    const rc_array *array = &inspection->view.array;
    size_t row_bytes = rc_row_bytes(&array->row), fitting = BLOCK_BYTES / row_bytes + 1;
    int32_t block = fitting < (size_t)array->rows ? (int32_t)fitting : array->rows;
    int64_t elements = inspection->profile.row.elements;
    char *stored = malloc(block * row_bytes);
    double *two_rows = calloc(2 * (size_t)elements, sizeof *two_rows);
    bool ok = stored && two_rows ? open_evidence(inspection, error) : rc_fail_memory(error);
    scan s = {inspection, elements, two_rows, ok ? two_rows + elements : NULL, 0};
    for (int64_t done = 0; ok && done < array->rows; done += block) {
        rc_rows part = rc_rows_part((rc_rows){NULL, 0, array->rows}, (int32_t)done, block);
        ok = rc_array_read(store, array, part, stored, error);
        for (int32_t i = 0; ok && i < part.count; i++)
            note_row(&s, part.first + i, stored + i * row_bytes);
    }
    if (ok && s.blank_rows == array->rows)
        rc_inspection_note(inspection, RC_SYMPTOM_ALL_NAN, -1, 1, 0);
    else if (ok && s.blank_rows > 0)
        rc_inspection_note(inspection, RC_SYMPTOM_TRAILING_NAN, array->rows - s.blank_rows, 1,
                           s.blank_rows);
    free(two_rows);
    free(stored);
    return ok;
}

bool rc_inspect_frames(rc_store *store, rc_inspection *inspection, rc_error *error) {
    int32_t count = inspection->view.array.rows, rows[] = {0, count / 2, count - 1};
    if (count < 3)
        return true;
    size_t size = rc_row_bytes(&inspection->view.row);
    char *frames = malloc(3 * size);
    bool ok = frames ? rc_view_read(store, &inspection->view, (rc_rows){rows, 0, 3}, frames, error)
                     : rc_fail_memory(error);
    if (ok && memcmp(frames, frames + size, 2 * size) == 0)
        rc_inspection_note(inspection, RC_SYMPTOM_FROZEN, -1, 1, 0);
    free(frames);
    return ok;
}

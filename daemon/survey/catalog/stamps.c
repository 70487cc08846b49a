/* Reads a clock's stamps, and notes how evenly they come. Sizes are in its own ticks. */
#include "daemon/survey/catalog/inspection.h"

#include "daemon/dataset/rules/rules.h"
#include "daemon/survey/catalog/hints.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool read_ticks(rc_store *store, const rc_inspection *inspection, long double *ticks,
                       rc_error *error) {
    if (!rc_view_read_column(store, &inspection->view, ticks, error))
        return false;
    if (!inspection->profile.clock.nanos)
        return true;
    int32_t rows = inspection->view.array.rows;
    long double *nanos = malloc((size_t)rows * sizeof *nanos);
    bool ok = nanos ? rc_view_read_column(store, &inspection->nanos, nanos, error)
                    : rc_fail_memory(error);
    for (int32_t row = 0; ok && row < rows; row++)
        ticks[row] += nanos[row] / 1e9L;
    free(nanos);
    return ok;
}

/* For each row, the step from the last sound stamp; NaN where either is lacking. */
static void take_steps(rc_inspection *inspection, const long double *ticks, double *steps) {
    int32_t rows = inspection->view.array.rows;
    double *largest = &inspection->profile.clock.largest;
    for (int32_t row = 0; row < rows; row++)
        if (isfinite(ticks[row]))
            *largest = fmax(*largest, fabs((double)ticks[row]));
    int32_t zeros = 0;
    for (int32_t row = 0; row < rows; row++)
        zeros += ticks[row] == 0;
    /* A clock that counts nanoseconds from 0 passes through the size of epoch seconds. */
    bool from_zero = zeros == 1 && ticks[0] == 0 && rows > 2 && ticks[1] < ticks[rows - 1] * 0.9L;
    bool is_epoch = rc_epoch_unit(*largest) && !from_zero;
    int32_t end = rows;
    while (end > 1 && isnan(ticks[end - 1]))
        steps[--end] = NAN;
    if (end < rows)
        rc_inspection_note(inspection, RC_SYMPTOM_TRAILING_NAN, end, 1, rows - end);
    long double before = NAN;
    for (int32_t row = 0; row < end; row++) {
        steps[row] = NAN;
        if (!isfinite(ticks[row])) {
            rc_inspection_note(inspection, RC_SYMPTOM_NAN_STAMPS, row, 1, 0);
        } else if (ticks[row] == 0 && is_epoch) {
            rc_inspection_note(inspection, RC_SYMPTOM_ZERO_STAMPS, row, 1, 0);
        } else {
            steps[row] = (double)(ticks[row] - before);
            before = ticks[row];
        }
    }
}

/* Rounding then moves a stamp by a good part of a step, and makes repeats and gaps of its own. */
static bool note_coarseness(rc_inspection *inspection, const double *steps) {
    rc_dtype dtype = inspection->profile.row.dtype;

    double largest = inspection->profile.clock.largest, span = 0;
    int32_t rows = inspection->view.array.rows;
    if (!rc_dtype_is_float(dtype) || dtype == RC_FLOAT64 || largest == 0 || rows < 2)
        return false;
    for (int32_t row = 0; row < rows; row++)
        span += isnan(steps[row]) ? 0 : fabs(steps[row]);
    double resolution = (double)rc_dtype_resolution(dtype, largest);
    if (resolution <= 0.05 * span / (rows - 1))
        return false;
    rc_inspection_note(inspection, RC_SYMPTOM_COARSE_STAMPS, -1, 1, resolution);
    return true;
}

static void note_steps(rc_inspection *inspection, const double *steps, double usual) {
    rc_profile *profile = &inspection->profile;
    int32_t rows = inspection->view.array.rows, even = 0;
    for (int32_t row = 0; row < rows; row++) {
        double step = steps[row];
        even += fabs(step - usual) < usual / 4;
        if (step < 0) {
            rc_inspection_note(inspection, RC_SYMPTOM_BACKWARD_STAMPS, row, 1, -step);
        } else if (step == 0) {
            rc_inspection_note(inspection, RC_SYMPTOM_REPEATED_STAMPS, row, 1, 0);
        } else if (rc_step_is_dropout(step, usual)) {
            rc_inspection_note(inspection, RC_SYMPTOM_GAP, row, 1, step);
        } else if (step > 0) {
            profile->clock.span += step;
            profile->clock.steps++;
        }
    }
    rc_sighting *repeats = &profile->sightings[RC_SYMPTOM_REPEATED_STAMPS];
    repeats->size = (double)repeats->times / rows;
    inspection->discarded =
        profile->clock.is_first_column &&
        (profile->sightings[RC_SYMPTOM_BACKWARD_STAMPS].times || even < 0.8 * (rows - 1));
}

bool rc_inspect_stamps(rc_store *store, rc_inspection *inspection, rc_error *error) {
    size_t rows = (size_t)inspection->view.array.rows;
    long double *ticks = malloc(rows * sizeof *ticks);
    double *steps = calloc(2 * rows, sizeof *steps); /* and a copy to reorder */
    bool ok = ticks && steps ? read_ticks(store, inspection, ticks, error) : rc_fail_memory(error);
    if (ok) {
        take_steps(inspection, ticks, steps);
        memcpy(steps + rows, steps, rows * sizeof *steps);
        if (!note_coarseness(inspection, steps))
            note_steps(inspection, steps, rc_median_step(steps + rows, (int32_t)rows));
    }
    free(steps);
    free(ticks);
    return ok;
}

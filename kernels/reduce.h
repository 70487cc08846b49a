/* Loads of stored numbers, and their sums and means over a span's rows, in float64. */
#pragma once

#include "kernels/convert.h"
#include "kernels/plan.h"
#include "kernels/rotation.h"

/* The same columns in each row of a stream. */
typedef struct rc_series {
    const char *at; /* in the picked row */
    int64_t row_bytes;
    rc_dtype dtype;
} rc_series;

RC_SHARED_ONCE double rc_load_unusual(const void *row, rc_dtype dtype, int i) {
    return rc_load_double(row, dtype, i);
}

RC_SHARED void rc_load_columns(const void *row, rc_dtype dtype, int count, int pitch,
                               double *values) {
    bool usual = dtype == RC_FLOAT32 || dtype == RC_FLOAT64;
    RC_UNROLL
    for (int i = 0; i < RC_MAX_KIND_COLUMNS; i++)
        values[i] = i >= count ? 0
                    : usual    ? rc_load_double(row, dtype, i / 3 * pitch + i % 3)
                               : rc_load_unusual(row, dtype, i / 3 * pitch + i % 3);
}

/* With a constant for the usual types, their loads need no switch and are under way together.
 * A matrix's rows are `pitch` columns apart, which is 3 but in a pose. */
RC_SHARED void rc_load_rotation(const void *row, rc_dtype dtype, int kind, int pitch,
                                double *values) {
    if (dtype == RC_FLOAT32)
        rc_load_columns(row, RC_FLOAT32, rc_kind_columns(kind), pitch, values);
    else if (dtype == RC_FLOAT64)
        rc_load_columns(row, RC_FLOAT64, rc_kind_columns(kind), pitch, values);
    else
        rc_load_columns(row, dtype, rc_kind_columns(kind), pitch, values);
}

/* `row` counts from the picked one. */
RC_SHARED double rc_series_at(rc_series series, int32_t row, int column) {
    const char *at = series.at + row * series.row_bytes;
    return series.dtype == RC_FLOAT32   ? ((const float *)at)[column]
           : series.dtype == RC_FLOAT64 ? ((const double *)at)[column]
                                        : rc_load_unusual(at, series.dtype, column);
}

/* Whether some row from `first` to `last` has only zeros, as recorders write for a lost pose. */
RC_SHARED_APART bool rc_series_has_zeros(rc_series series, int32_t first, int32_t last,
                                         int columns) {
    RC_KEEP_LOOP
    for (int32_t row = first; row <= last; row++) {
        int zeros = 0;
        while (zeros < columns && rc_series_at(series, row, zeros) == 0)
            zeros++;
        if (zeros == columns)
            return true;
    }
    return false;
}

RC_SHARED double rc_span_sum(rc_series series, const rc_row_span *span) {
    if (span->count == 0)
        return 0;
    double sum = span->head * rc_series_at(series, span->first, 0);
    for (int32_t i = 1; i < span->count; i++)
        sum += (i == span->count - 1 ? span->tail : 1) * rc_series_at(series, span->first + i, 0);
    return sum;
}

/* A row of a mean weighs the time since the row before it. */
RC_SHARED double rc_span_weight(const rc_row_span *span, int32_t row) {
    if (!span->stamps || row == -span->earlier)
        return span->lead;
    double step = span->stamps[row] - span->stamps[row - 1];
    return step > span->max_gap ? span->step : step;
}

/* It sums the distances from the picked row, so a constant stays constant. With a `turn` it
 * follows an angle back from there, each step on the shorter arc. */
RC_SHARED double rc_span_mean(rc_series series, const rc_row_span *span, double turn) {
    double later = rc_series_at(series, 0, 0), origin = isfinite(later) ? later : 0;
    double sum = 0, total = 0, distance = 0;
    for (int32_t row = 0; row >= -span->earlier; row--) {
        double value = rc_series_at(series, row, 0), weight = rc_span_weight(span, row);
        distance = turn == 0 ? value - origin : distance + rc_wrap(value - later, turn);
        sum += weight * distance;
        total += weight;
        later = value;
    }
    return origin + sum / total;
}

/* A source of this kind, which is not RC_KIND_DISCRETE. */
RC_SHARED_APART double rc_span_number(rc_series series, const rc_row_span *span, int kind) {
    return kind == RC_KIND_INCREMENT
               ? rc_span_sum(series, span)
               : rc_span_mean(series, span, kind == RC_KIND_PLAIN ? 0 : rc_whole_turn(kind));
}

/* The rotation whose matrix is nearest to the mean of the rows' matrices: the leading eigenvector
 * of the sum of q q^T. The rounds start from the picked row's. */
RC_SHARED_APART rc_quat rc_span_rotation(rc_series series, const rc_row_span *span, int kind,
                                         int pitch) {
    enum { ROUNDS = 32 };
    rc_quat q = {0, 0, 0, 0}, x = q, y = q, z = q, w = q;
    double total = 0;
    RC_KEEP_LOOP
    for (int32_t row = -span->earlier; row <= 0; row++) {
        double stored[RC_MAX_KIND_COLUMNS], weight = rc_span_weight(span, row);
        rc_load_rotation(series.at + row * series.row_bytes, series.dtype, kind, pitch, stored);
        q = rc_rotation_decode(kind, stored);
        x = rc_quat_sum(x, rc_quat_scaled(q, weight * q.x));
        y = rc_quat_sum(y, rc_quat_scaled(q, weight * q.y));
        z = rc_quat_sum(z, rc_quat_scaled(q, weight * q.z));
        w = rc_quat_sum(w, rc_quat_scaled(q, weight * q.w));
        total += weight;
    }
    RC_KEEP_LOOP
    for (int i = 0; i < ROUNDS; i++)
        q = rc_quat_scaled(
            rc_quat_of(rc_quat_dot(x, q), rc_quat_dot(y, q), rc_quat_dot(z, q), rc_quat_dot(w, q)),
            1 / total);
    return rc_quat_unit(q);
}

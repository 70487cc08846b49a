/* What both back ends share of the dense call: its checks, and the rule for a target's rows. */
#pragma once

#include "kernels/backend.h"
#include "kernels/blend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fails with RC_ERROR_USAGE on a wrong type, size or pointer. */
bool rc_dense_check(const rc_resample *job, rc_error *error);

#ifdef __cplusplus
}
#endif

RC_SHARED bool rc_dense_is_empty(const rc_resample *job) {
    return job->batch == 0 || job->target_count == 0 || job->width == 0;
}

RC_SHARED double rc_dense_time(const void *times, rc_dtype time_dtype, int64_t i) {
    return time_dtype == RC_FLOAT64 ? ((const double *)times)[i] : ((const float *)times)[i];
}

/* The weight of the row at `after`. `before` is the last stamp not beyond `time`, or the first;
 * past the last stamp the caller passes that one twice. A NaN time gives a NaN weight. */
RC_SHARED float rc_dense_weight_float(float time, float before, float after) {
    if (time > before && time < after)
        return (time - before) / (after - before);
    return isnan(time) ? time : 0;
}

RC_SHARED double rc_dense_weight_double(double time, double before, double after) {
    if (time > before && time < after)
        return (time - before) / (after - before);
    return isnan(time) ? time : 0;
}

/* The blend for element `target` of the flattened targets, found by a plain binary search. Whatever
 * the stamps hold, its rows lie inside the data. */
RC_SHARED rc_blend rc_dense_blend(const rc_resample *job, int64_t item, int64_t target) {
    double time = rc_dense_time(job->targets, job->time_dtype, target);
    int64_t row = item * job->sources, last = row + job->sources - 1;
    for (int64_t span = job->sources; span > 1; span -= span / 2)
        row += rc_dense_time(job->stamps, job->time_dtype, row + span / 2) <= time ? span / 2 : 0;
    int64_t next = row < last ? row + 1 : row;
    double before = rc_dense_time(job->stamps, job->time_dtype, row);
    double after = rc_dense_time(job->stamps, job->time_dtype, next);

    int64_t row_bytes = job->width * rc_element_size(job->dtype);
    rc_blend blend = {(const char *)job->data + row * row_bytes,
                      (const char *)job->data + next * row_bytes, 0, job->dtype, job->dtype};
    if (job->dtype == RC_FLOAT64)
        blend.weight = rc_dense_weight_double(time, before, after);
    else if (job->time_dtype == RC_FLOAT64)
        blend.weight = (float)rc_dense_weight_double(time, before, after);
    else
        blend.weight = rc_dense_weight_float((float)time, (float)before, (float)after);
    return blend;
}

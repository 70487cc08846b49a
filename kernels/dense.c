#include "kernels/dense.h"

#include <inttypes.h>

static bool check_array(const char *name, const void *array, rc_dtype dtype, int64_t batch,
                        int64_t length, int64_t width, rc_error *error) {
    int64_t bytes = rc_element_size(dtype);
    if (__builtin_mul_overflow(bytes, batch, &bytes) ||
        __builtin_mul_overflow(bytes, length, &bytes) ||
        __builtin_mul_overflow(bytes, width, &bytes))
        return rc_fail(error, RC_ERROR_USAGE, "resample: the size of `%s` overflows", name);
    if (!array)
        return rc_fail(error, RC_ERROR_USAGE, "resample: `%s` is NULL", name);
    if ((uintptr_t)array % rc_dtype_size(dtype) != 0)
        return rc_fail(error, RC_ERROR_USAGE, "resample: `%s` is not aligned to its %s elements",
                       name, rc_dtype_name(dtype));
    return true;
}

bool rc_dense_check(const rc_resample *job, rc_error *error) {
    if ((unsigned)job->dtype >= RC_DTYPE_COUNT || !rc_dtype_is_float(job->dtype))
        return rc_fail(error, RC_ERROR_USAGE,
                       "resample: the data must be float16, bfloat16, float32 or float64");
    if (job->time_dtype != RC_FLOAT32 && job->time_dtype != RC_FLOAT64)
        return rc_fail(error, RC_ERROR_USAGE, "resample: the times must be float32 or float64");
    if (job->batch < 0 || job->sources < 0 || job->target_count < 0 || job->width < 0)
        return rc_fail(error, RC_ERROR_USAGE, "resample: a size is negative");
    if (rc_dense_is_empty(job))
        return true;
    if (job->sources == 0)
        return rc_fail(error, RC_ERROR_USAGE,
                       "resample: there are %" PRId64 " targets but no source rows",
                       job->target_count);
    int64_t batch = job->batch, sources = job->sources, targets = job->target_count;
    return check_array("data", job->data, job->dtype, batch, sources, job->width, error) &&
           check_array("stamps", job->stamps, job->time_dtype, batch, sources, 1, error) &&
           check_array("targets", job->targets, job->time_dtype, batch, targets, 1, error) &&
           check_array("out", job->out, job->dtype, batch, targets, job->width, error);
}

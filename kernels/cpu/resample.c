#include "kernels/cpu/kernels.h"
#include "kernels/dense.h"

typedef struct resampling {
    const rc_resample *job;
    rc_row_writer *write_row;
    int64_t row_bytes;
} resampling;

static void resample_targets(void *context, int64_t begin, int64_t end) {
    const resampling *work = context;
    rc_resample job = *work->job;
    /* Searches that run back to back overlap in the processor. */
    enum { GROUP = 32 };
    rc_blend blends[GROUP];
    for (int64_t first = begin, count; first < end; first += count) {
        int64_t item = first / job.target_count, item_end = (item + 1) * job.target_count;
        count = (item_end < end ? item_end : end) - first;
        count = count < GROUP ? count : GROUP;
        for (int64_t i = 0; i < count; i++)
            blends[i] = rc_dense_blend(&job, item, first + i);
        for (int64_t i = 0; i < count; i++)
            work->write_row(&blends[i], job.width, (char *)job.out + (first + i) * work->row_bytes);
    }
}

void rc_cpu_resample(rc_pool *pool, rc_row_writer *write_row, const rc_resample *job) {
    resampling work = {job, write_row, job->width * rc_element_size(job->dtype)};
    rc_pool_run(pool, job->batch * job->target_count, rc_cpu_grain(work.row_bytes),
                resample_targets, &work);
}

#include "kernels/ops/job.h"

#include <string.h>

const char *const rc_activation_names[] = {"none", "relu", "gelu", "silu", NULL};

rc_activation rc_activation_named(const char *name) {
    rc_activation activation = 0;
    while (activation < RC_ACTIVATION_COUNT && strcmp(rc_activation_names[activation], name) != 0)
        activation++;
    return activation;
}

rc_operand rc_op_input_part(const rc_op_job *job, int part) {
    rc_operand operand = job->x;
    operand.data = (char *)operand.data + part * job->width * rc_dtype_size(job->dtype);
    return operand;
}

rc_op_job rc_op_flatten(const rc_op_job *job) {
    rc_op_job flat = *job;
    bool other_follows =
        !job->other.data || (job->other.row_stride == job->width && job->other_rows == job->rows);
    if (other_follows && job->x.row_stride == job->width && job->out.row_stride == job->width) {
        flat.width *= job->rows;
        flat.rows = flat.other_rows = 1;
        flat.x.row_stride = flat.out.row_stride = flat.other.row_stride = 0;
    }
    return flat;
}

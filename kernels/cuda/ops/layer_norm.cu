/* The variance is taken about a first mean, and both are then corrected by what rounding left of
 * that mean, so rows far from zero lose nothing. */
#include "kernels/cuda/ops/rows.cuh"

namespace {

template <typename Own>
__global__ void __launch_bounds__(LARGEST_BLOCK, 2)
    normalise_rows(const __grid_constant__ rc_op_job job, TeamShape shape) {
    Own team(job, shape);
    typename Own::Values values;
    auto load = [&](int segment) { team.load(segment, values, 0, job.other.data); };
    auto each = [&](int segment, auto body) {
        team.template each_value<true>(segment, values, body);
    };

    float sum[] = {0}, about_mean[] = {0, 0}, width = (float)job.width;
    for (int segment = 0; segment < team.segments; segment++) {
        load(segment);
        each(segment, [&](float value) { sum[0] += value; });
    }
    team.sum(sum);
    float mean = sum[0] / width;
    for (int segment = 0; segment < team.segments; segment++) {
        if (team.segments > 1)
            load(segment);
        team.each_value(segment, values, [&](float &value) {
            value -= mean;
            about_mean[0] += value;
            about_mean[1] = fmaf(value, value, about_mean[1]);
        });
    }
    team.sum(about_mean);
    float rest = about_mean[0] / width;
    float factor = rsqrtf(rc_relu(about_mean[1] / width - rest * rest) + job.number);

    /* The last segment is still in registers. */
    for (int segment = team.segments - 1;;) {
        each(segment, [&](float &value) { value = (value - rest) * factor; });
        team.store(segment, values, job.weight, job.bias);
        if (--segment < 0)
            break;
        load(segment);
        each(segment, [&](float &value) { value -= mean; });
    }
}

} // namespace

extern "C" rc_cuda_kernel rc_cuda_layer_norm;

bool rc_cuda_layer_norm(const rc_cuda_op *call, rc_error *error) {
    return launch_teams(
        call, [](auto tag) { return normalise_rows<typename decltype(tag)::Type>; }, error);
}

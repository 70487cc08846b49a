/* Each thread exponentiates against its own peak, so one pass gives both peak and sum. */
#include "kernels/cuda/ops/rows.cuh"

namespace {

RC_DEVICE float exp_below(float value, float peak) {
    return rc_exp2((value - rc_softmax_shift(peak)) * RC_LOG2_E);
}

template <typename Own>
__global__ void __launch_bounds__(LARGEST_BLOCK, 2)
    softmax_rows(const __grid_constant__ rc_op_job job, TeamShape shape) {
    Own team(job, shape);
    typename Own::Values values;
    auto each = [&](int segment, auto body) {
        team.template each_value<true>(segment, values, body);
    };

    float peak = -INFINITY, total[] = {0};
    for (int segment = 0; segment < team.segments; segment++) {
        team.load(segment, values, -INFINITY);
        float before = peak, sum = 0;
        each(segment, [&](float value) { peak = fmaxf(peak, value); });
        each(segment, [&](float &value) { sum += value = exp_below(value, peak); });
        total[0] = fmaf(total[0], exp_below(before, peak), sum);
    }
    float row_peak[] = {peak};
    team.reduce(row_peak, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
    float factor = exp_below(peak, row_peak[0]);
    total[0] *= factor;
    team.sum(total);
    factor *= rc_softmax_factor(total[0]);

    /* The last segment is still in registers. */
    for (int segment = team.segments - 1;;) {
        each(segment, [&](float &value) { value *= factor; });
        team.store(segment, values);
        if (--segment < 0)
            break;
        team.load(segment, values, -INFINITY);
        each(segment, [&](float &value) { value = exp_below(value, peak); });
    }
}

} // namespace

extern "C" rc_cuda_kernel rc_cuda_softmax;

bool rc_cuda_softmax(const rc_cuda_op *call, rc_error *error) {
    return launch_teams(
        call, [](auto tag) { return softmax_rows<typename decltype(tag)::Type>; }, error);
}

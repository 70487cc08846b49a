/* Each thread exponentiates against its own peak, so one pass gives both peak and sum. */
#include "kernels/cuda/ops/team.cuh"

namespace {

RC_DEVICE float exp_below(float value, float peak) {
    return rc_exp2((value - rc_softmax_shift(peak)) * RC_LOG2_E);
}

template <typename Own>
__global__ void __launch_bounds__(LARGEST_TEAM, 2) softmax_rows(rc_op_job job, int team_size) {
    constexpr rc_dtype Dtype = Own::DTYPE;
    Own team(job, team_size);
    typename Own::Values values;
    auto load = [&](int64_t segment) {
        typename Own::Unit vectors[Own::SLOTS];
        team.fetch(row_of<Dtype>(job.x, team.row), segment, vectors, -INFINITY);
        Own::widen(vectors, values);
    };

    float peak = -INFINITY, total[] = {0};
    for (int64_t segment = 0; segment < team.segments; segment++) {
        load(segment);
        float before = peak, sum = 0;
        team.template each_value<true>(segment, values,
                                       [&](float value) { peak = fmaxf(peak, value); });
        team.template each_value<true>(
            segment, values, [&](float &value) { sum += value = exp_below(value, peak); });
        total[0] = fmaf(total[0], exp_below(before, peak), sum);
    }
    float row_peak[] = {peak};
    team.reduce(row_peak, [](float a, float b) { return fmaxf(a, b); });
    float factor = exp_below(peak, row_peak[0]);
    total[0] *= factor;
    team.sum(total);
    factor *= rc_softmax_factor(total[0]);

    /* The last segment is still in registers. */
    for (int64_t segment = team.segments - 1;;) {
        auto *out = team.start(row_of<Dtype>(job.out, team.row), segment);
        team.template each_value<true>(segment, values, [&](float &value) { value *= factor; });
        team.each_slot(segment,
                       [&](int slot, int at) { Own::store(out + at, pack<Dtype>(values[slot])); });
        if (--segment < 0)
            break;
        load(segment);
        team.template each_value<true>(segment, values,
                                       [&](float &value) { value = exp_below(value, peak); });
    }
}

} // namespace

bool rc_cuda_softmax(const rc_cuda_op *call, rc_error *error) {
    return launch_teams(
        call, [](auto tag) { return softmax_rows<typename decltype(tag)::Type>; }, error);
}

/* The variance is taken about a first mean, and both are then corrected by what rounding left of
 * that mean, so rows far from zero lose nothing. */
#include "kernels/cuda/ops/team.cuh"

namespace {

template <rc_dtype Dtype, int Count, typename Join>
RC_DEVICE void join_vector(float (&values)[Count], Vector<Dtype, Count> vector, Join join) {
    float terms[Count];
    unpack<Dtype>(vector, terms);
#pragma unroll
    for (int i = 0; i < Count; i++)
        values[i] = join(values[i], terms[i]);
}

template <typename Own>
__global__ void __launch_bounds__(LARGEST_TEAM, 2) normalise_rows(rc_op_job job, int team_size) {
    constexpr rc_dtype Dtype = Own::DTYPE;
    using Unit = typename Own::Unit;
    Own team(job, team_size);
    typename Own::Values values;
    auto add = [](float a, float b) { return a + b; };
    auto load = [&](int64_t segment) {
        Unit inputs[Own::SLOTS], residuals[Own::SLOTS];
        team.fetch(row_of<Dtype>(job.x, team.row), segment, inputs);
        if (job.other.data) {
            team.fetch(other_row<Dtype>(job, team.row), segment, residuals);
            Own::widen(inputs, values);
#pragma unroll
            for (int slot = 0; slot < Own::SLOTS; slot++)
                join_vector<Dtype>(values[slot], residuals[slot], add);
        } else {
            Own::widen(inputs, values);
        }
    };

    float sum[] = {0}, about_mean[] = {0, 0}, width = (float)job.width;
    for (int64_t segment = 0; segment < team.segments; segment++) {
        load(segment);
        team.each_value(segment, values, [&](float value) { sum[0] += value; });
    }
    team.sum(sum);
    float mean = sum[0] / width;
    for (int64_t segment = 0; segment < team.segments; segment++) {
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
    for (int64_t segment = team.segments - 1;;) {
        Unit *out = team.start(row_of<Dtype>(job.out, team.row), segment);
        const Unit *weights = team.start(job.weight, segment),
                   *biases = team.start(job.bias, segment);
        team.each_slot(segment, [&](int slot, int at) {
            Unit weight = job.weight ? __ldg(weights + at) : Unit{};
            Unit bias = job.bias ? __ldg(biases + at) : Unit{};
            for (float &value : values[slot])
                value = (value - rest) * factor;
            if (job.weight)
                join_vector<Dtype>(values[slot], weight, [](float a, float b) { return a * b; });
            join_vector<Dtype>(values[slot], bias, add);
            Own::store(out + at, pack<Dtype>(values[slot]));
        });
        if (--segment < 0)
            break;
        load(segment);
        team.each_value(segment, values, [&](float &value) { value -= mean; });
    }
}

} // namespace

bool rc_cuda_layer_norm(const rc_cuda_op *call, rc_error *error) {
    return launch_teams(
        call, [](auto tag) { return normalise_rows<typename decltype(tag)::Type>; }, error);
}

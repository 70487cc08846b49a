/* silu_mul and relu_scale: an activation, times a second array or a number. */
#include "kernels/cuda/ops/common.cuh"

namespace {

constexpr int THREADS = 128;

/* A thread asks for `Turns` vectors of `Count` elements before it uses the first. */
template <rc_dtype Dtype, int Count, int Turns>
__global__ void __launch_bounds__(THREADS) activate_vectors(rc_op_job job) {
    using Unit = Vector<Dtype, Count>;
    int64_t per_row = job.width / Count, count = job.rows * per_row;
    int64_t first = (int64_t)blockIdx.x * THREADS * Turns + threadIdx.x;
    Unit inputs[Turns], others[Turns], *places[Turns];
#pragma unroll
    for (int turn = 0; turn < Turns; turn++) {
        int64_t index = min(first + turn * THREADS, count - 1);
        int64_t row = index < per_row ? 0 : index / per_row, column = index - row * per_row;
        inputs[turn] = ((const Unit *)row_of<Dtype>(job.x, row))[column];
        others[turn] = job.other.data ? ((const Unit *)other_row<Dtype>(job, row))[column] : Unit{};
        places[turn] = (Unit *)row_of<Dtype>(job.out, row) + column;
    }
#pragma unroll
    for (int turn = 0; turn < Turns; turn++) {
        float values[Count], factors[Count];
        unpack<Dtype>(inputs[turn], values);
        unpack<Dtype>(others[turn], factors);
        activate<Dtype>(job.activation, [&](auto function) {
#pragma unroll
            for (int i = 0; i < Count; i++)
                values[i] = function(values[i]) * (job.other.data ? factors[i] : job.number);
        });
        if (first + turn * THREADS < count)
            *places[turn] = pack<Dtype>(values);
    }
}

template <rc_dtype Dtype, int Count, int Turns>
cudaError_t launch_vectors(const rc_op_job &job, cudaStream_t stream) {
    int64_t blocks = divide_up<int64_t>(job.rows * (job.width / Count), THREADS * Turns);
    return launch_op(activate_vectors<Dtype, Count, Turns>, blocks, THREADS, 0, stream, job);
}

/* Whole vectors where the rows start aligned, and then the columns that are left. */
template <rc_dtype Dtype> cudaError_t launch_both(rc_op_job job, cudaStream_t stream) {
    rc_op_job bulk = job;
    bulk.width -= bulk.width % WIDE<Dtype>;
    if (rows_are_aligned(bulk)) {
        cudaError_t status = launch_vectors<Dtype, WIDE<Dtype>, 1>(bulk, stream);
        if (status != cudaSuccess)
            return status;
        job.width -= bulk.width;
        for (rc_operand *operand : {&job.x, &job.other, &job.out})
            if (operand->data)
                operand->data = (Element<Dtype> *)operand->data + bulk.width;
    }
    return launch_vectors<Dtype, 1, 4>(job, stream);
}

bool run(rc_cuda_op call, rc_activation activation, rc_error *error) {
    rc_op_job job = *call.job;
    job.activation = activation;
    call.job = &job;
    return rc_op_launched(rc_cuda_activate(&call), error);
}

} // namespace

cudaError_t rc_cuda_activate(const rc_cuda_op *call) {
    return with_dtype(call->job->dtype, [=](auto dtype) {
        return launch_both<dtype.value>(rc_op_flatten(call->job), call->stream);
    });
}

extern "C" rc_cuda_kernel rc_cuda_silu_mul;
extern "C" rc_cuda_kernel rc_cuda_relu_scale;

bool rc_cuda_silu_mul(const rc_cuda_op *call, rc_error *error) {
    return run(*call, RC_ACTIVATION_SILU, error);
}

bool rc_cuda_relu_scale(const rc_cuda_op *call, rc_error *error) {
    return run(*call, RC_ACTIVATION_RELU, error);
}

/* The plain kernels: a block for each target, a binary search in global memory, and a thread for
 * each element. They are the fallback, and what the optimised kernels are measured against. */
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/dense.h"
#include "kernels/gather.h"

namespace {

constexpr int MAX_THREADS = 256;

/* Beyond the largest grid, a block takes several targets. */
unsigned blocks_for(int64_t targets) {
    return (unsigned)clamp<int64_t>(targets, 0, INT32_MAX);
}

template <rc_dtype Dtype, rc_dtype TimeDtype> __global__ void resample(rc_resample job) {
    job.dtype = Dtype; /* as constants, these fold every switch on a type */
    job.time_dtype = TimeDtype;
    for (int64_t target = blockIdx.x; target < job.batch * job.target_count; target += gridDim.x) {
        rc_blend blend = rc_dense_blend(&job, target / job.target_count, target);
        for (int64_t i = threadIdx.x; i < job.width; i += blockDim.x)
            rc_blend_write(&blend, i, job.out, target * job.width + i);
    }
}

template <rc_dtype Dtype> cudaError_t launch_resample(const rc_resample &job, cudaStream_t stream) {
    auto kernel =
        job.time_dtype == RC_FLOAT64 ? resample<Dtype, RC_FLOAT64> : resample<Dtype, RC_FLOAT32>;
    return launch(kernel, blocks_for(job.batch * job.target_count),
                  threads_for(job.width, MAX_THREADS), 0, stream, job);
}

__global__ void gather_output(rc_recipe recipe, rc_output output, rc_plan plan) {
    int64_t targets = (int64_t)plan.sample_count * output.step_count;
    for (int64_t target = blockIdx.x; target < targets; target += gridDim.x) {
        const rc_sample *sample = &plan.samples[target / output.step_count];
        int32_t step = (int32_t)(target % output.step_count);
        bool padding = false;
        for (int32_t p = output.first_part; p < output.first_part + output.part_count; p++) {
            rc_part part = recipe.parts[p];
            rc_pick pick = rc_gather_pick(&recipe, &output, sample, &sample->tracks[p], step);
            padding |= rc_pick_is_padding(pick);
            rc_blend blend = rc_gather_blend(&output, &part, &sample->tracks[p], pick);
            if (rc_pick_is_blank(pick, output.pad_zero))
                blend.a = nullptr;
            char *out = rc_gather_address(&output, &part, sample, step);
            for (uint32_t i = threadIdx.x; i < (uint32_t)part.width; i += blockDim.x)
                rc_blend_write(&blend, i, out, i / part.run * output.run + i % part.run);
        }
        if (threadIdx.x == 0)
            rc_gather_write_mask(&output, sample, step, padding);
    }
}

__global__ void gather_labels(rc_recipe recipe, rc_plan plan) {
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < plan.sample_count)
        rc_gather_write_labels(&recipe, &plan.samples[i]);
}

} // namespace

cudaError_t rc_cuda_probe(void) {
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, gather_labels);
}

cudaError_t rc_cuda_resample_baseline(const rc_resample *job, cudaStream_t stream) {
    switch (job->dtype) {
    case RC_FLOAT16:
        return launch_resample<RC_FLOAT16>(*job, stream);
    case RC_BFLOAT16:
        return launch_resample<RC_BFLOAT16>(*job, stream);
    case RC_FLOAT32:
        return launch_resample<RC_FLOAT32>(*job, stream);
    default:
        return launch_resample<RC_FLOAT64>(*job, stream);
    }
}

cudaError_t rc_cuda_gather_baseline(const rc_recipe *recipe, rc_plan plan, cudaStream_t stream) {
    cudaError_t status = launch(gather_labels, divide_up<int64_t>(plan.sample_count, MAX_THREADS),
                                MAX_THREADS, 0, stream, *recipe, plan);
    for (int32_t i = 0; i < recipe->output_count && status == cudaSuccess; i++) {
        const rc_output &output = recipe->outputs[i];
        if (output.staged)
            continue;
        status = launch(gather_output, blocks_for((int64_t)plan.sample_count * output.step_count),
                        threads_for(output.width, MAX_THREADS), 0, stream, *recipe, output, plan);
    }
    return status;
}

/* What all the ops' kernels use. */
#pragma once

#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/ops/call.h"
#include "kernels/cuda/vector.cuh"
#include "kernels/ops/activation.h"

#define RC_DEVICE __device__ __forceinline__

/* Elements in the widest load. */
template <rc_dtype Dtype> constexpr int WIDE = 16 / sizeof(Element<Dtype>);

RC_DEVICE int lane() {
    return threadIdx.x % WARP;
}

RC_DEVICE uint32_t shared_address(const void *pointer) {
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

/* Calls `body` with the type as a constant. */
template <typename Body> auto with_half_dtype(rc_dtype dtype, Body body) {
    return dtype == RC_FLOAT16 ? body(std::integral_constant<rc_dtype, RC_FLOAT16>())
                               : body(std::integral_constant<rc_dtype, RC_BFLOAT16>());
}

template <typename Body> auto with_dtype(rc_dtype dtype, Body body) {
    return dtype == RC_FLOAT32 ? body(std::integral_constant<rc_dtype, RC_FLOAT32>())
                               : with_half_dtype(dtype, body);
}

/* Whether every row starts and ends on a multiple of 16 bytes. */
static inline bool is_aligned(const rc_op_job &job, rc_operand operand, int64_t width) {
    int64_t elements = width | operand.row_stride | operand.head_stride | operand.item_stride;
    return alignment_of((uint64_t)operand.data | elements * rc_element_size(job.dtype)) == 16;
}

/* The same for all arrays of an op whose rows keep their width. */
static inline bool rows_are_aligned(const rc_op_job &job) {
    return is_aligned(job, job.x, job.width) && is_aligned(job, job.out, 0) &&
           is_aligned(job, job.other, 0) &&
           alignment_of((uint64_t)job.weight | (uint64_t)job.bias) == 16;
}

static inline rc_operand weight_rows(const rc_op_job &job) {
    return {const_cast<void *>(job.weight), job.depth, 0, 0};
}

template <rc_dtype Dtype> RC_DEVICE Element<Dtype> *row_of(const rc_operand &operand, int64_t row) {
    return (Element<Dtype> *)operand.data + row * operand.row_stride;
}

/* The row of `other` that meets row `row` of `x`. */
template <rc_dtype Dtype> RC_DEVICE Element<Dtype> *other_row(const rc_op_job &job, int64_t row) {
    return row_of<Dtype>(job.other, row < job.other_rows ? row : row % job.other_rows);
}

/* `each` hands every value to the function that it is given, so the choice is made only once. */
template <rc_dtype Dtype, typename Each>
RC_DEVICE void activate(rc_activation activation, Each each) {
    if (activation == RC_ACTIVATION_RELU)
        each([](float x) { return rc_relu(x); });
    else if (activation == RC_ACTIVATION_GELU)
        each([](float x) { return Dtype == RC_FLOAT32 ? rc_gelu(x) : rc_gelu_for_halves(x); });
    else if (activation == RC_ACTIVATION_SILU)
        each([](float x) { return rc_silu(x); });
}

/* A kernel may have over 48 KB of shared memory only if it has asked. */
template <typename Kernel> cudaError_t allow_shared(Kernel kernel, int bytes) {
    return cudaFuncSetAttribute((const void *)kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                bytes);
}

/* Refuses more blocks than a grid can hold. The attribute may be empty. */
template <typename... Arguments>
cudaError_t launch_op(cudaLaunchAttribute attribute, void (*kernel)(Arguments...), int64_t blocks,
                      int threads, int shared_bytes, cudaStream_t stream, Arguments... arguments) {
    if (blocks > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    cudaLaunchConfig_t config = {dim3((unsigned)blocks),
                                 dim3(threads),
                                 (size_t)shared_bytes,
                                 stream,
                                 &attribute,
                                 attribute.id != cudaLaunchAttributeIgnore};
    return blocks == 0 ? cudaSuccess : cudaLaunchKernelEx(&config, kernel, arguments...);
}

template <typename... Arguments>
cudaError_t launch_op(void (*kernel)(Arguments...), int64_t blocks, int threads, int shared_bytes,
                      cudaStream_t stream, Arguments... arguments) {
    return launch_op({}, kernel, blocks, threads, shared_bytes, stream, arguments...);
}

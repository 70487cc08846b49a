/* linear for any GPU, type and alignment. A block's eight warps make a tile of 128 by 128. */
#include "kernels/cuda/ops/mma.cuh"

namespace {

constexpr int TILE = 128, STACK = 2, WARP_COLUMNS = 64, THREADS = 8 * WARP;
constexpr int ROW_BYTES = 64, STAGES = 4;
constexpr int TILE_BYTES = TILE * PITCH<ROW_BYTES>, SHARED_BYTES = STAGES * 2 * TILE_BYTES;

struct Layout {
    rc_operand weight;
    bool x_aligned, weight_aligned, out_aligned;
};

template <rc_dtype Dtype>
__global__ void __launch_bounds__(THREADS, 2) multiply(rc_op_job job, Layout layout) {
    extern __shared__ __align__(16) char tiles[];
    constexpr int DEPTH = ROW_BYTES / sizeof(Element<Dtype>);
    unsigned across = (unsigned)divide_up<int64_t>(job.width, TILE);
    int64_t top = (int64_t)(blockIdx.x / across) * TILE,
            left = (int64_t)(blockIdx.x % across) * TILE;
    int warp = threadIdx.x / WARP;
    int warp_top = warp / 2 * STACK * WARP_ROWS, warp_left = warp % 2 * WARP_COLUMNS;
    auto stage = [&](int64_t turn) { return tiles + turn % STAGES * 2 * TILE_BYTES; };

    Sums<WARP_COLUMNS> sums[STACK];
    char *staging = tiles + warp * STAGING_BYTES;
    start_from_bias<Dtype>(sums, job, left + warp_left, staging);
    /* The first turns only fetch. */
    for (int64_t turn = 1 - STAGES; turn * DEPTH < job.depth; turn++) {
        await_fetches<STAGES - 2>();
        int64_t ahead = turn + STAGES - 1, k = ahead * DEPTH;
        if (k < job.depth) {
            fetch_tile<ROW_BYTES>(stage(ahead), TILE,
                                  window<Dtype>(job.x, job.rows, job.depth, top, k),
                                  layout.x_aligned);
            fetch_tile<ROW_BYTES>(stage(ahead) + TILE_BYTES, TILE,
                                  window<Dtype>(layout.weight, job.width, job.depth, left, k),
                                  layout.weight_aligned);
        }
        end_fetch_group();
        if (turn >= 0)
            multiply_tiles<Dtype, ROW_BYTES>(
                stage(turn) + warp_top * PITCH<ROW_BYTES>,
                stage(turn) + TILE_BYTES + warp_left * PITCH<ROW_BYTES>, sums);
    }
    await_fetches<0>();
#pragma unroll
    for (int level = 0; level < STACK; level++)
        finish_linear<Dtype>(sums[level], job, top + warp_top + level * WARP_ROWS, left + warp_left,
                             staging, layout.out_aligned);
}

} // namespace

cudaError_t rc_cuda_linear_mma(const rc_cuda_op *call) {
    const rc_op_job &job = *call->job;
    Layout layout = {weight_rows(job), is_aligned(job, job.x, job.depth),
                     is_aligned(job, weight_rows(job), 0), is_aligned(job, job.out, job.width)};
    auto kernel = with_dtype(job.dtype, [](auto dtype) { return multiply<dtype.value>; });
    int64_t blocks = divide_up<int64_t>(job.rows, TILE) * divide_up<int64_t>(job.width, TILE);
    cudaError_t status = allow_shared(kernel, SHARED_BYTES);
    return status ? status
                  : launch_op(kernel, blocks, THREADS, SHARED_BYTES, call->stream, job, layout);
}

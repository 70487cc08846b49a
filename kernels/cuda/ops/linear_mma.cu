/* linear for any GPU, type and alignment. A block's eight warps make a tile of 128 by 128. */
#include "kernels/cuda/ops/mma.cuh"

namespace {

constexpr int TILE = 128, STACK = 2, WARP_COLUMNS = 64, THREADS = 8 * WARP;
constexpr int ROW_BYTES = 64, STAGES = 4;
constexpr int TILE_BYTES = TILE * PITCH<ROW_BYTES>, SHARED_BYTES = STAGES * 2 * TILE_BYTES;

struct LinearLayout {
    rc_operand weight;
    bool x_aligned, weight_aligned, out_aligned;
    int turns, whole_turns;
};

/* Most tiles lie wholly inside an aligned array. Their fetch needs no checks, which would take a
 * sixth of the time. */
struct WholeTiles {
    static constexpr int PIECES = ROW_BYTES / 16, DOWN = THREADS / PIECES;
    const char *first; /* this thread's first piece of the first tile */

    template <typename Element> RC_DEVICE WholeTiles(const Element *corner, int64_t stride) {
        first = (const char *)(corner + threadIdx.x / PIECES * stride) + threadIdx.x % PIECES * 16;
        asm("" : "+l"(first)); /* or each turn would compute it again */
    }

    RC_DEVICE void fetch(char *tile, int turn, int64_t pitch) const {
        tile += threadIdx.x / PIECES * PITCH<ROW_BYTES> + threadIdx.x % PIECES * 16;
#pragma unroll
        for (int row = 0; row < TILE; row += DOWN)
            fetch_piece(tile + row * PITCH<ROW_BYTES>,
                        first + (int64_t)turn * ROW_BYTES + row * pitch);
    }
};

template <rc_dtype Dtype>
__global__ void __launch_bounds__(THREADS, 2) multiply(rc_op_job job, LinearLayout layout) {
    extern __shared__ __align__(16) char tiles[];
    constexpr int SIZE = sizeof(Element<Dtype>), DEPTH = ROW_BYTES / SIZE;
    unsigned across = (unsigned)divide_up<int64_t>(job.width, TILE);
    int64_t top = (int64_t)(blockIdx.x / across) * TILE,
            left = (int64_t)(blockIdx.x % across) * TILE;
    int warp = threadIdx.x / WARP;
    int warp_top = warp / 2 * STACK * WARP_ROWS, warp_left = warp % 2 * WARP_COLUMNS;
    auto stage = [&](unsigned turn) { return tiles + turn % STAGES * 2 * TILE_BYTES; };
    WholeTiles x(row_of<Dtype>(job.x, top), job.x.row_stride);
    WholeTiles weight(row_of<Dtype>(layout.weight, left), job.depth);
    int whole_turns = top + TILE <= job.rows && left + TILE <= job.width ? layout.whole_turns : 0;

    Sums<WARP_COLUMNS> sums[STACK];
    char *staging = tiles + warp * STAGING_BYTES;
    start_from_bias<Dtype>(sums, job, left + warp_left, staging);
    /* The first turns only fetch. */
    for (int turn = 1 - STAGES; turn < layout.turns; turn++) {
        await_fetches<STAGES - 2>();
        int ahead = turn + STAGES - 1;
        if (ahead < whole_turns) {
            x.fetch(stage(ahead), ahead, job.x.row_stride * SIZE);
            weight.fetch(stage(ahead) + TILE_BYTES, ahead, job.depth * SIZE);
        } else if (ahead < layout.turns) {
            int64_t k = (int64_t)ahead * DEPTH;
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
    int64_t bytes = job.depth * rc_element_size(job.dtype);
    if (bytes / ROW_BYTES > INT32_MAX / 2)
        return cudaErrorInvalidConfiguration;
    bool x_aligned = is_aligned(job, job.x, job.depth);
    bool weight_aligned = is_aligned(job, weight_rows(job), 0);
    LinearLayout layout = {weight_rows(job),
                           x_aligned,
                           weight_aligned,
                           is_aligned(job, job.out, job.width),
                           (int)divide_up<int64_t>(bytes, ROW_BYTES),
                           x_aligned && weight_aligned ? (int)(bytes / ROW_BYTES) : 0};
    auto kernel = with_dtype(job.dtype, [](auto dtype) { return multiply<dtype.value>; });
    int64_t blocks = divide_up<int64_t>(job.rows, TILE) * divide_up<int64_t>(job.width, TILE);
    cudaError_t status = allow_shared(kernel, SHARED_BYTES);
    return status ? status
                  : launch_op(kernel, blocks, THREADS, SHARED_BYTES, call->stream, job, layout);
}

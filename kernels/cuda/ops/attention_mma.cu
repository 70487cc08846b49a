/* attention for any GPU, type, alignment and head size. A block takes up to 64 queries of one head
 * through its keys; the values arrive while it scores a tile, and the next keys while it sums. A
 * head wider than `Head` is scored a slice at a time, and has a block for each slice of its result.
 */
#include "kernels/cuda/ops/attention.cuh"
#include "kernels/cuda/ops/mma.cuh"

namespace {

constexpr int MOST_QUERIES = 64;

struct AttentionLayout {
    unsigned query_tiles, slices;
    float scale;
    bool inputs_aligned, out_aligned;
};

/* sums += weights * values */
template <rc_dtype Dtype, int RowBytes, int KeyBlocks, int Blocks>
RC_DEVICE void add_values(const float (&weights)[KeyBlocks][4], const char *values,
                          float (&sums)[Blocks][4]) {
    constexpr int STEP = STEP_BYTES / sizeof(Element<Dtype>) / BLOCK_COLUMNS;
#pragma unroll
    for (int first = 0; first < KeyBlocks; first += STEP) {
        const char *rows = values + first * BLOCK_COLUMNS * PITCH<RowBytes>;
        Fragment<Dtype> left, right;
        if constexpr (Dtype == RC_FLOAT32) {
            /* A lane's two keys stand in for the two that the instruction expects of it. */
#pragma unroll
            for (int i = 0; i < 4; i++)
                left.high[i] = __float_as_uint(weights[first][i % 2 * 2 + i / 2]);
            left.split();
            rows += lane() % 4 * 2 * PITCH<RowBytes> + lane() / 4 * sizeof(float);
        } else {
            pack_weights<Dtype>(weights, first, left.high);
            rows += lane() % 16 * PITCH<RowBytes> + lane() / 16 * 16;
        }
#pragma unroll
        for (int block = 0; block < Blocks; block += 2) {
            const char *at = rows + block * BLOCK_COLUMNS * sizeof(Element<Dtype>);
            if constexpr (Dtype == RC_FLOAT32) {
#pragma unroll
                for (int i = 0; i < 4; i++)
                    right.high[i] =
                        ((const uint32_t *)(at + i % 2 * PITCH<RowBytes>))[i / 2 * BLOCK_COLUMNS];
                right.split();
            } else {
                load_squares<true>(at, right.high);
            }
            add_product(sums[block], left, right, 0);
            add_product(sums[block + 1], left, right, 1);
        }
    }
}

template <rc_dtype Dtype, int Head, int Keys>
__global__ void __launch_bounds__(MOST_QUERIES * 2, 3)
    attend(rc_op_job job, AttentionLayout layout) {
    extern __shared__ __align__(16) char tiles[];
    constexpr int ROW_BYTES = Head * sizeof(Element<Dtype>);
    char *keys = tiles, *values = keys + Keys * PITCH<ROW_BYTES>;
    char *queries = values + Keys * PITCH<ROW_BYTES>;
    int query_count = blockDim.x / WARP * WARP_ROWS, warp = threadIdx.x / WARP;
    unsigned tile = blockIdx.x / layout.slices, heads_before = tile / layout.query_tiles;
    int64_t item = heads_before / (unsigned)job.heads, head = heads_before % (unsigned)job.heads;
    int64_t top = (int64_t)(tile % layout.query_tiles) * query_count;
    int64_t left = (int64_t)(blockIdx.x % layout.slices) * Head;
    auto view = [&](const rc_operand &of, int64_t rows, int64_t width, int64_t row,
                    int64_t column) {
        return window<Dtype>(head_of<Dtype>(of, item, head), rows, width, row, column);
    };
    auto fetch_factors = [&](int64_t key, int64_t column) {
        if (key == 0 || job.depth > Head)
            fetch_tile<ROW_BYTES>(queries, query_count,
                                  view(job.x, job.rows, job.depth, top, column),
                                  layout.inputs_aligned);
        fetch_tile<ROW_BYTES>(keys, Keys, view(job.keys, job.key_count, job.depth, key, column),
                              layout.inputs_aligned);
        end_fetch_group();
    };

    Sums<Head> sums = {};
    OnlineSoftmax<Dtype> softmax;
    Padding<Keys> next;
    fetch_factors(0, 0);
    next.fetch(job, item, 0);
    for (int64_t key = 0; key < job.key_count; key += Keys) {
        Padding<Keys> padding = next;
        padding.vote();
        next.fetch(job, item, key + Keys);
        __syncthreads();
        fetch_tile<ROW_BYTES>(values, Keys, view(job.values, job.key_count, job.width, key, left),
                              layout.inputs_aligned, [&](int row) { return padding.has(row); });
        end_fetch_group();
        await_fetches<1>();

        Sums<Keys> scores[1] = {};
        for (int64_t column = Head;; column += Head) {
            multiply_tiles<Dtype, ROW_BYTES>(queries + warp * WARP_ROWS * PITCH<ROW_BYTES>, keys,
                                             scores);
            await_fetches<0>();
            bool scored = column >= job.depth;
            if (!scored || key + Keys < job.key_count)
                fetch_factors(scored ? key + Keys : key, scored ? 0 : column);
            if (scored)
                break;
            await_fetches<0>();
        }
        padding.hide(scores[0]);
        softmax.weigh(scores[0], layout.scale, sums);
        add_values<Dtype, ROW_BYTES>(scores[0], values, sums);
    }
    softmax.finish(sums);
    await_fetches<0>();
    store_sums<Dtype>(sums, tiles + warp * STAGING_BYTES,
                      view(job.out, job.rows, job.width, top + warp * WARP_ROWS, left),
                      layout.out_aligned);
}

template <rc_dtype Dtype, int Head, int Keys> cudaError_t launch_tiles(const rc_cuda_op *call) {
    const rc_op_job &job = *call->job;
    auto shared_bytes = [](int warps) {
        return max((warps * WARP_ROWS + 2 * Keys) * PITCH<Head * sizeof(Element<Dtype>)>,
                   warps * STAGING_BYTES);
    };
    constexpr int MOST_WARPS = MOST_QUERIES / WARP_ROWS;
    int warps = (int)min(divide_up<int64_t>(job.rows, WARP_ROWS), (int64_t)MOST_WARPS);
    int64_t query_tiles = divide_up<int64_t>(job.rows, warps * WARP_ROWS);
    int64_t slices = divide_up<int64_t>(job.width, Head);
    AttentionLayout layout = {(unsigned)query_tiles, (unsigned)slices, score_scale(job),
                              is_aligned(job, job.x, job.depth) && is_aligned(job, job.keys, 0) &&
                                  is_aligned(job, job.values, job.width),
                              is_aligned(job, job.out, job.width)};
    auto kernel = attend<Dtype, Head, Keys>;
    cudaError_t status = allow_shared(kernel, shared_bytes(MOST_WARPS));
    return status ? status
                  : launch_op(kernel, job.items * job.heads * query_tiles * slices, warps * WARP,
                              shared_bytes(warps), call->stream, job, layout);
}

template <rc_dtype Dtype, int Head> cudaError_t launch_heads(const rc_cuda_op *call) {
    constexpr int MANY_KEYS = Dtype == RC_FLOAT32 ? 32 : 64;
    return call->job->key_count <= FEW_KEYS ? launch_tiles<Dtype, Head, 16>(call)
                                            : launch_tiles<Dtype, Head, MANY_KEYS>(call);
}

} // namespace

cudaError_t rc_cuda_attention_mma(const rc_cuda_op *call) {
    int64_t head = max(call->job->depth, call->job->width);
    return with_dtype(call->job->dtype, [=](auto dtype) {
        return head <= 32   ? launch_heads<dtype.value, 32>(call)
               : head <= 64 ? launch_heads<dtype.value, 64>(call)
                            : launch_heads<dtype.value, 128>(call);
    });
}

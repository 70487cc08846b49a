/* attention on Hopper. Each group of a block takes 64 queries of one head through its keys. Several
 * groups share a multiprocessor, so one's softmax runs beside another's products. No warp is set
 * aside for fetching: the last to finish with a stage refills it. */
#include "kernels/cuda/ops/attention.cuh"
#include "kernels/cuda/ops/tma.cuh"
#include "kernels/cuda/ops/wgmma.cuh"

namespace {

constexpr int MOST_GROUPS = 2, MOST_STAGES = 2, KEYS = 64;

struct AttentionMaps {
    CUtensorMap queries, keys, values;
};

struct HopperAttentionLayout {
    unsigned query_tiles;
    int key_tiles, stages;
    float scale;
};

struct Signals {
    Barrier queries_full, full[MOST_STAGES];
    unsigned finished[MOST_STAGES]; /* warps that are done with a stage */
};

/* A tile is one box, or two side by side for the widest heads. */
template <int Head> struct Shape {
    static constexpr int ROW_BYTES = Head == 32 ? 64 : 128, BOXES = 2 * Head / ROW_BYTES;
    static constexpr int KEY_BOX_BYTES = KEYS * ROW_BYTES, QUERY_BOX_BYTES = GROUP_ROWS * ROW_BYTES;
    static constexpr int QUERY_BYTES = BOXES * QUERY_BOX_BYTES, KEY_BYTES = BOXES * KEY_BOX_BYTES;

    static constexpr __host__ __device__ int tile_bytes(int groups, int stages) {
        return groups * QUERY_BYTES + stages * 2 * KEY_BYTES;
    }
};

template <rc_dtype Dtype, int Head>
RC_DEVICE void score(const char *query_tile, const char *key_tile, Sums<KEYS> &scores) {
    using Own = Shape<Head>;
    Box<Own::ROW_BYTES> queries(query_tile), keys(key_tile);
    begin_products();
    start_product<Dtype, false>(scores, queries.at(0), keys.at(0));
#pragma unroll
    for (int byte = STEP_BYTES; byte < 2 * Head; byte += STEP_BYTES) {
        int box = byte / Own::ROW_BYTES, within = byte % Own::ROW_BYTES;
        start_product<Dtype, true>(scores, queries.at(box * Own::QUERY_BOX_BYTES + within),
                                   keys.at(box * Own::KEY_BOX_BYTES + within));
    }
    end_products();
    await_products<0>();
    pin(scores);
}

template <rc_dtype Dtype, int Head>
RC_DEVICE void add_values(const Sums<KEYS> &weights, const char *value_tile, Sums<Head> &sums) {
    using Own = Shape<Head>;
    Box<Own::ROW_BYTES> values(value_tile, Own::KEY_BOX_BYTES);
    uint32_t packed[KEYS / STEP_DEPTH][4];
#pragma unroll
    for (int step = 0; step < KEYS / STEP_DEPTH; step++) {
        pack_weights<Dtype>(weights, 2 * step, packed[step]);
        for (uint32_t &pair : packed[step])
            asm volatile("" : "+r"(pair));
    }
    pin(sums);
    begin_products();
#pragma unroll
    for (int step = 0; step < KEYS / STEP_DEPTH; step++)
        start_product<Dtype>(sums, packed[step], values.at(step * STEP_DEPTH * Own::ROW_BYTES));
    end_products();
    await_products<0>();
    pin(sums);
}

/* A weight of zero would not keep out a NaN. The whole block calls this. */
template <int Head>
RC_DEVICE void clear_padded_values(char *value_tile, const Padding<KEYS> &padding) {
    using Own = Shape<Head>;
#pragma unroll 1
    for (unsigned byte = threadIdx.x * 16; byte < Own::KEY_BYTES; byte += blockDim.x * 16)
        if (padding.has(byte / Own::ROW_BYTES % KEYS))
            *(uint4 *)(value_tile + byte) = uint4{};
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
}

template <rc_dtype Dtype, int Head>
__global__ void __launch_bounds__(MOST_GROUPS *GROUP, 2)
    attend(const __grid_constant__ AttentionMaps maps, rc_op_job job,
           HopperAttentionLayout layout) {
    using Own = Shape<Head>;
    extern __shared__ __align__(1024) char tiles[];
    int groups = blockDim.x / GROUP, warps = blockDim.x / WARP;
    auto &signals = *(Signals *)(tiles + Own::tile_bytes(groups, layout.stages));
    unsigned heads_before = blockIdx.x / layout.query_tiles;
    int item = heads_before / (unsigned)job.heads, head = heads_before % (unsigned)job.heads;
    int top = blockIdx.x % layout.query_tiles * groups * GROUP_ROWS;
    auto fetch = [&](char *tile, const CUtensorMap &map, Barrier &full, int row, int rows) {
#pragma unroll
        for (int box = 0; box < Own::BOXES; box++)
            fetch_box(tile + box * rows * Own::ROW_BYTES, map, full, box * Own::ROW_BYTES / 2, row,
                      head, item);
    };
    auto refill = [&](int stage, int tile) {
        char *keys = tiles + Own::tile_bytes(groups, stage);
        signals.full[stage].arrive_expecting(2 * Own::KEY_BYTES);
        fetch(keys, maps.keys, signals.full[stage], tile * KEYS, KEYS);
        fetch(keys + Own::KEY_BYTES, maps.values, signals.full[stage], tile * KEYS, KEYS);
    };

    if (threadIdx.x == 0) {
        signals.queries_full.init(1);
        for (int stage = 0; stage < MOST_STAGES; stage++) {
            signals.full[stage].init(1);
            signals.finished[stage] = 0;
        }
        Barrier::publish_inits();
        signals.queries_full.arrive_expecting(groups * Own::QUERY_BYTES);
#pragma unroll 1
        for (int group = 0; group < groups; group++)
            fetch(tiles + group * Own::QUERY_BYTES, maps.queries, signals.queries_full,
                  top + group * GROUP_ROWS, GROUP_ROWS);
#pragma unroll 1
        for (int stage = 0; stage < layout.stages; stage++)
            refill(stage, stage);
    }
    Padding<KEYS> next;
    next.fetch(job, item, 0);
    __syncthreads();
    signals.queries_full.wait(0);

    const char *queries = tiles + group_index() * Own::QUERY_BYTES;
    Sums<Head> sums = {};
    OnlineSoftmax<Dtype> softmax;
    Cursor at;
    for (int tile = 0; tile < layout.key_tiles; tile++, at.advance(layout.stages)) {
        Padding<KEYS> padding = next;
        padding.vote();
        next.fetch(job, item, (tile + 1) * KEYS);
        char *keys = tiles + Own::tile_bytes(groups, at.stage), *values = keys + Own::KEY_BYTES;
        signals.full[at.stage].wait(at.parity);
        if (!padding.all()) {
            if (job.is_pad && padding.any())
                clear_padded_values<Head>(values, padding);
            Sums<KEYS> scores;
            score<Dtype, Head>(queries, keys, scores);
            padding.hide(scores);
            softmax.weigh(scores, layout.scale, sums);
            add_values<Dtype, Head>(scores, values, sums);
        }
        __syncwarp();
        if (tile + layout.stages < layout.key_tiles && lane() == 0 &&
            atomicInc(&signals.finished[at.stage], warps - 1) == warps - 1)
            refill(at.stage, tile + layout.stages);
    }

    softmax.finish(sums);
    __syncthreads();
    int warp = threadIdx.x / WARP;
    Window out = window<Dtype>(head_of<Dtype>(job.out, item, head), job.rows, job.width,
                               top + warp * WARP_ROWS, 0);
    store_sums<Dtype>(sums, tiles + warp * STAGING_BYTES, out, true);
}

template <int Head> bool launch_tiles(const rc_cuda_op *call, int groups, cudaError_t *status) {
    using Own = Shape<Head>;
    static_assert(Own::tile_bytes(MOST_GROUPS, 1) >= MOST_GROUPS * GROUP / WARP * STAGING_BYTES);
    const rc_op_job &job = *call->job;
    AttentionMaps maps;
    if (!map_operand(call, job.x, job.rows, job.depth, GROUP_ROWS, Own::ROW_BYTES, &maps.queries) ||
        !map_operand(call, job.keys, job.key_count, job.depth, KEYS, Own::ROW_BYTES, &maps.keys) ||
        !map_operand(call, job.values, job.key_count, job.width, KEYS, Own::ROW_BYTES,
                     &maps.values))
        return false;
    int key_tiles = (int)divide_up<int64_t>(job.key_count, KEYS);
    HopperAttentionLayout layout = {(unsigned)divide_up<int64_t>(job.rows, groups * GROUP_ROWS),
                                    key_tiles, min(key_tiles, MOST_STAGES), score_scale(job)};
    auto kernel = with_half_dtype(job.dtype, [](auto dtype) { return attend<dtype.value, Head>; });
    *status = allow_shared(kernel, Own::tile_bytes(MOST_GROUPS, MOST_STAGES) + sizeof(Signals));
    if (*status == cudaSuccess)
        *status = launch_op(kernel, job.items * job.heads * layout.query_tiles, groups * GROUP,
                            Own::tile_bytes(groups, layout.stages) + sizeof(Signals), call->stream,
                            maps, job, layout);
    return true;
}

} // namespace

bool rc_cuda_attention_hopper(const rc_cuda_op *call, cudaError_t *status) {
    const rc_op_job &job = *call->job;
    int64_t head = max(job.depth, job.width);
    if (head > 128 || job.key_count <= FEW_KEYS || !is_aligned(job, job.out, job.width))
        return false;
    /* Two groups that share their keys pay only where shared memory limits how many fit. */
    return head <= 32   ? launch_tiles<32>(call, 1, status)
           : head <= 64 ? launch_tiles<64>(call, 1, status)
                        : launch_tiles<128>(call, job.rows > 2 * GROUP_ROWS ? 2 : 1, status);
}

/* linear on Hopper. A block stays for many tiles. One thread fetches, and two groups take turns:
 * one multiplies a tile while the other activates and writes its last, so the activation costs no
 * time on the tensor cores. Blocks work in pairs, one above the other, and each fetches half of the
 * weights for both. */
#include "kernels/cuda/ops/tma.cuh"
#include "kernels/cuda/ops/wgmma.cuh"

namespace {

constexpr int DEPTH = LINE_BYTES / 2;
constexpr int PAIR = 2, BAND = 8, THREADS = 3 * GROUP, SHARED_LIMIT = 227 << 10;
constexpr int BRIEF_TURNS = 32;

struct LinearMaps {
    CUtensorMap x, weight;
};

/* The pairs' tiles, in bands that are walked column by column so that L2 holds what they read. */
struct LinearTiling {
    int down, across, turns;
    bool is_brief;

    RC_DEVICE int count() const {
        return down * across;
    }

    /* This block's row and column among the tiles. */
    RC_DEVICE int2 place(int tile) const {
        int top = tile / (BAND * across) * BAND, rest = tile - top * across;
        int height = min(BAND, down - top);
        return {rest / height, (top + rest % height) * PAIR + (int)(blockIdx.x % PAIR)};
    }
};

template <int Stack, int Columns> struct Shared {
    static constexpr int ROWS = Stack * GROUP_ROWS;
    struct Stage {
        char x[ROWS * LINE_BYTES], weight[Columns * LINE_BYTES];
    };
    static constexpr int WARPS = 2 * GROUP / WARP, BARRIER_ROOM = 256;
    static constexpr int STAGES =
        (SHARED_LIMIT - WARPS * STAGING_BYTES - BARRIER_ROOM) / sizeof(Stage);

    Stage stages[STAGES];
    char staging[WARPS][STAGING_BYTES];
    Barrier full[STAGES], empty[STAGES];
};

template <int Stack, int Columns>
RC_DEVICE void fetch_tiles(Shared<Stack, Columns> &shared, const LinearMaps &maps,
                           LinearTiling tiling) {
    int half = blockIdx.x % PAIR * (Columns / PAIR);
    Cursor at;
    for (int tile = blockIdx.x / PAIR; tile < tiling.count(); tile += gridDim.x / PAIR) {
        int2 place = tiling.place(tile);
        for (int turn = 0; turn < tiling.turns; turn++, at.advance(shared.STAGES)) {
            auto &stage = shared.stages[at.stage];
            Barrier &full = shared.full[at.stage];
            shared.empty[at.stage].wait(at.parity ^ 1);
            full.arrive_expecting(sizeof stage);
            fetch_box(stage.x, maps.x, full, turn * DEPTH, place.y * shared.ROWS);
            fetch_box_for_pair(stage.weight + half * LINE_BYTES, maps.weight, full, turn * DEPTH,
                               place.x * Columns + half);
        }
    }
    /* Letting the next kernel start saves a brief product a tenth, but can slow a long one. */
    if (tiling.is_brief)
        asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
    /* The block must stay for as long as its partner may arrive at its barriers. */
    for (int i = 0; i < shared.STAGES; i++, at.advance(shared.STAGES))
        shared.empty[at.stage].wait(at.parity ^ 1);
}

template <rc_dtype Dtype, int Stack, int Columns>
RC_DEVICE void start_stage(const typename Shared<Stack, Columns>::Stage &stage,
                           Sums<Columns> (&sums)[Stack]) {
    Box<LINE_BYTES> x(stage.x), weight(stage.weight);
    begin_products();
#pragma unroll
    for (int byte = 0; byte < LINE_BYTES; byte += STEP_BYTES)
#pragma unroll
        for (int level = 0; level < Stack; level++)
            start_product<Dtype, true>(sums[level], x.at(level * GROUP_ROWS * LINE_BYTES + byte),
                                       weight.at(byte));
    end_products();
}

template <rc_dtype Dtype, int Stack, int Columns>
RC_DEVICE void multiply_tiles(Shared<Stack, Columns> &shared, const rc_op_job &job,
                              LinearTiling tiling, int group) {
    constexpr int STAGES = Shared<Stack, Columns>::STAGES;
    int pairs = gridDim.x / PAIR, warp = threadIdx.x % GROUP / WARP;
    char *staging = shared.staging[threadIdx.x / WARP - GROUP / WARP];
    auto release = [&](int stage) {
        if (lane() < PAIR)
            shared.empty[stage].arrive_in(lane());
    };
    for (int nth = group, tile; (tile = blockIdx.x / PAIR + nth * pairs) < tiling.count();
         nth += 2) {
        Sums<Columns> sums[Stack];
        start_from_bias<Dtype>(sums, job, tiling.place(tile).x * Columns, staging);
        pin(sums[0]), pin(sums[Stack - 1]);
        unsigned passed = nth % (2 * STAGES) * (tiling.turns % (2 * STAGES));
        Cursor at = {(int)(passed % STAGES), (int)(passed / STAGES % 2)};
        if (nth > 0)
            asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * GROUP) : "memory");

        int before = 0;
        for (int turn = 0; turn < tiling.turns; turn++, before = at.stage, at.advance(STAGES)) {
            shared.full[at.stage].wait(at.parity);
            start_stage<Dtype, Stack, Columns>(shared.stages[at.stage], sums);
            await_products<1>();
            if (turn > 0)
                release(before);
        }
        if (tile + pairs < tiling.count())
            asm volatile("bar.arrive %0, %1;" ::"r"(2 - group), "n"(2 * GROUP) : "memory");
        await_products<0>();
        pin(sums[0]), pin(sums[Stack - 1]);
        release(before);

        int2 place = tiling.place(tile);
        /* Unrolled, this would overflow the instruction cache. */
#pragma unroll 1
        for (int level = 0;; level++) {
            finish_linear<Dtype>(sums[0], job,
                                 place.y * shared.ROWS + level * GROUP_ROWS + warp * WARP_ROWS,
                                 place.x * Columns, staging, true);
            if (level == Stack - 1)
                break;
            each_sum(sums[0],
                     [&](float &sum, int block, int i) { sum = sums[Stack - 1][block][i]; });
        }
    }
}

template <rc_dtype Dtype, int Stack, int Columns>
__global__ void __cluster_dims__(PAIR, 1, 1) __launch_bounds__(THREADS, 1)
    multiply(const __grid_constant__ LinearMaps maps, rc_op_job job, LinearTiling tiling) {
    extern __shared__ __align__(1024) char memory[];
    auto &shared = *(Shared<Stack, Columns> *)memory;
    if (threadIdx.x < shared.STAGES) {
        shared.full[threadIdx.x].init(1);
        shared.empty[threadIdx.x].init(PAIR * GROUP / WARP);
        Barrier::publish_inits();
    }
    if (threadIdx.x == WARP)
        prefetch_map(maps.x), prefetch_map(maps.weight);
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    /* Up to here the kernel may run beside the one before it. */
    asm volatile("griddepcontrol.wait;" ::: "memory");

    /* The fetching group gives its registers to the others. */
    int group = group_index();
    if (group == 0) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        if (threadIdx.x == 0)
            fetch_tiles(shared, maps, tiling);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
        multiply_tiles<Dtype>(shared, job, tiling, group - 1);
    }
}

int64_t tile_count(const rc_op_job &job, int stack, int columns) {
    return divide_up<int64_t>(job.rows, PAIR * stack * GROUP_ROWS) *
           divide_up<int64_t>(job.width, columns);
}

template <int Stack, int Columns> bool launch_tiles(const rc_cuda_op *call, cudaError_t *status) {
    const rc_op_job &job = *call->job;
    constexpr int ROWS = Shared<Stack, Columns>::ROWS;
    LinearMaps maps;
    if (!map_operand(call, job.x, job.rows, job.depth, ROWS, LINE_BYTES, &maps.x) ||
        !map_operand(call, weight_rows(job), job.width, job.depth, Columns / PAIR, LINE_BYTES,
                     &maps.weight))
        return false;
    int64_t tiles = tile_count(job, Stack, Columns), turns = divide_up<int64_t>(job.depth, DEPTH);
    int64_t pairs = min(tiles, (int64_t)call->device->multiprocessors / PAIR);
    LinearTiling tiling = {(int)divide_up<int64_t>(job.rows, PAIR * ROWS),
                           (int)divide_up<int64_t>(job.width, Columns), (int)turns,
                           tiles * turns <= pairs * BRIEF_TURNS};
    auto kernel = with_half_dtype(job.dtype,
                                  [](auto dtype) { return multiply<dtype.value, Stack, Columns>; });
    *status = allow_shared(kernel, sizeof(Shared<Stack, Columns>));
    cudaLaunchAttribute early = {};
    if (call->device->starts_kernels_early) {
        early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        early.val.programmaticStreamSerializationAllowed = 1;
    }
    if (*status == cudaSuccess)
        *status = launch_op(early, kernel, pairs * PAIR, THREADS, sizeof(Shared<Stack, Columns>),
                            call->stream, maps, job, tiling);
    return true;
}

} // namespace

/* The size of the tiles changes no sum's order, so it may depend on the number of rows. */
bool rc_cuda_linear_hopper(const rc_cuda_op *call, cudaError_t *status) {
    const rc_op_job &job = *call->job;
    if (!is_aligned(job, job.out, job.width) || tile_count(job, 1, 128) > INT32_MAX / 2)
        return false;
    int64_t pairs = max(call->device->multiprocessors / PAIR, 1);
    auto work = [&](int columns) {
        return divide_up(tile_count(job, 2, columns), pairs) * columns;
    };
    /* Low tiles spread a small product over more of the GPU. */
    if (tile_count(job, 2, 128) < pairs * 3 / 4)
        return launch_tiles<1, 128>(call, status);
    /* Narrow tiles are an eighth slower, since they fetch more for each product. */
    if (work(128) * 9 / 8 < min(work(192), work(208)))
        return launch_tiles<2, 128>(call, status);
    return work(192) < work(208) ? launch_tiles<2, 192>(call, status)
                                 : launch_tiles<2, 208>(call, status);
}

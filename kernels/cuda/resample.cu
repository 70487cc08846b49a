/* The optimised dense kernel. A block takes a tile (tiling.cuh). Its first warps copy a window of
 * stamps to shared memory and search once for each target. Then all blend the rows (columns.cuh).
 *
 * These were timed on an H100, on 70 to 80 shapes, and rejected:
 * - Rows through shared memory: it reads unneeded rows, and large jobs lose 5 to 13%. Odd half
 *   widths would gain up to 15% (25% upsampled), but only with sorted targets and a second kernel.
 * - TMA for the stamps: within 2% of cp.async, up to 7% slower upsampled, and for Hopper alone.
 * - A persistent grid with two buffers: up to 40% slower, since small blocks already overlap.
 * - Cache hints on loads and stores: 1% at best. */
#include "kernels/cuda/columns.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/dense.h"

#include <cuda_pipeline_primitives.h>

namespace {

constexpr uint32_t MAX_GRID_HEIGHT = 65535; /* in y and in z */

extern __shared__ __align__(16) Pick picks[];

struct Tile {
    const char *rows;      /* of its first item */
    uint64_t first_source; /* likewise */
    uint64_t first_target;
    uint32_t items, targets;
};

/* Starts a copy of whole words, mostly in aligned pieces of 16 bytes. So it may read from a little
 * before `from`, though in the same allocation. It leaves `from` at `to + from % 16`. */
__device__ __forceinline__ void fetch(uint32_t to, const char *from, uint32_t bytes,
                                      uint32_t threads) {
    uint32_t skew = (uintptr_t)from % 16, end = skew + bytes, whole = end / 16 * 16;
    from -= skew;
#pragma unroll 1
    for (uint32_t i = threadIdx.x * 16; i < whole; i += threads * 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to + i), "l"(from + i)
                     : "memory");
    if (uint32_t i = whole + threadIdx.x * 4; i < end)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to + i), "l"(from + i)
                     : "memory");
}

/* Guesses that the targets are spread evenly, and starts those rows on their way to L2. */
__device__ __forceinline__ void prefetch_share(const Tiling &tiling, const Tile &tile,
                                               uint32_t sources) {
    int64_t begin = (uint64_t)blockIdx.x * tiling.prefetch_bytes;
    int64_t left = (uint64_t)(tile.items * sources) * tiling.row_bytes - begin;
    int32_t bytes = (int32_t)clamp<int64_t>(left, 0, tiling.prefetch_bytes);
#pragma unroll 1
    for (int32_t i = threadIdx.x * CACHE_LINE; i < bytes; i += tiling.pickers * CACHE_LINE)
        prefetch_to_l2(tile.rows + begin + i);
}

template <typename Time>
__device__ __forceinline__ Pick pick_between(uint32_t row, Time time, Time before, Time after) {
    float weight;
    if constexpr (std::is_same_v<Time, float>)
        weight = rc_dense_weight_float(time, before, after);
    else
        weight = (float)rc_dense_weight_double(time, before, after);
    /* 0 becomes HOLD. A NaN target is marked too, since it may have no second row. */
    return {(int32_t)row,
            rc_bits_float(rc_float_bits(weight) | (weight > 0 ? 0 : rc_float_bits(HOLD)))};
}

template <typename Time>
__device__ __noinline__ Pick pick_outside_window(const Time *stamps, uint32_t count, Time time) {
    uint32_t row = search_by_rate(stamps, count, time);
    return pick_between(row, time, __ldg(stamps + row), __ldg(stamps + min(row + 1, count - 1)));
}

template <typename Time>
__device__ __forceinline__ void pick_rows(const rc_resample &job, const Tiling &tiling,
                                          const Tile &tile) {
    constexpr uint32_t SIZE = sizeof(Time);
    uint32_t sources = (uint32_t)job.sources, guess = (uint32_t)((float)blockIdx.x * tiling.share);
    uint32_t skipped = min(guess - min(guess, WINDOW_MARGIN), sources - tiling.window);
    const Time *stamps = (const Time *)job.stamps + tile.first_source;
    const Time *times = (const Time *)job.targets + tile.first_target;
    uint32_t room = __cvta_generic_to_shared(picks) + tiling.window_at;
    bool picker = threadIdx.x < tiling.pickers;

    /* The times are asked for first, or they would queue behind the prefetched rows. Each target's
     * waits in the place of its pick. */
    if (picker) {
#pragma unroll 1
        for (uint32_t i = threadIdx.x; i < tile.targets; i += tiling.pickers)
            __pipeline_memcpy_async(&picks[i], &times[i], SIZE);
        fetch(room, (const char *)(stamps + skipped), tile.items * tiling.window * SIZE,
              tiling.pickers);
        __pipeline_commit();
        if (tiling.prefetch_bytes > 0)
            prefetch_share(tiling, tile, sources);
        __pipeline_wait_prior(0);
    }
    __syncthreads();
    if (!picker)
        return;

    uint32_t window = room + (uintptr_t)(stamps + skipped) % 16;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < tile.targets; i += tiling.pickers) {
        Time time = *(const Time *)&picks[i];
        uint32_t first = window + tiling.by_targets.divide(i) * sources * SIZE;
        uint32_t found = tiling.bisection.search(first, time),
                 last = first + (tiling.window - 1) * SIZE;
        Time before = load_shared<Time>(found), after = load_shared<Time>(min(found + SIZE, last));
        uint32_t row = skipped + (found - window) / SIZE;
        Pick pick = pick_between(row, time, before, after);
        if (!pick.blends() && tiling.window < sources &&
            (time < before ? row > 0 : time >= after && row < sources - 1))
            pick = pick_outside_window(stamps, sources, time);
        if (tiling.prefetch_picks)
            prefetch_to_l2(tile.rows + (uint64_t)(pick.row + pick.blends()) * tiling.row_bytes);
        pick.row *= tiling.row_vectors;
        memcpy(&picks[i], &pick, sizeof pick);
    }
}

/* From shared memory, where `from` is aligned as `to` is. */
__device__ __forceinline__ void write_out(char *to, const char *from, uint32_t bytes) {
    uint32_t head = min((uint32_t)(0 - (uintptr_t)to) % 16, bytes),
             tail = bytes - (bytes - head) % 16;
#pragma unroll 1
    for (uint32_t i = head + threadIdx.x * 16; i < tail; i += blockDim.x * 16)
        store_global((uint4 *)(to + i), *(const uint4 *)(from + i));
    if (threadIdx.x < 16) {
        bool in_head = threadIdx.x < 8;
        uint32_t i = (in_head ? 0 : tail) + threadIdx.x % 8 * 2;
        if (i < (in_head ? head : bytes))
            store_global((uint16_t *)(to + i), *(const uint16_t *)(from + i));
    }
}

/* The bounds cap a thread at 40 registers, or at 64 for the widest vectors. */
template <rc_dtype Dtype, typename Column>
__global__ void __launch_bounds__(MOST_THREADS, sizeof(typename Column::Loaded) == 16 ? 4 : 6)
    resample(rc_resample job, Tiling tiling) {
    uint32_t item = blockIdx.z * tiling.items, first = blockIdx.x * tiling.targets;
    uint32_t target_count = (uint32_t)job.target_count;
    uint32_t items = min(tiling.items, (uint32_t)job.batch - item);
    uint64_t first_source = (uint64_t)item * (uint32_t)job.sources;
    Tile tile = {(const char *)job.data + first_source * tiling.row_bytes, first_source,
                 (uint64_t)item * target_count + first, items,
                 items * min(tiling.targets, target_count - first)};
    if (job.time_dtype == RC_FLOAT32)
        pick_rows<float>(job, tiling, tile);
    else
        pick_rows<double>(job, tiling, tile);

    char *out = (char *)job.out + tile.first_target * tiling.row_bytes;
    bool collects = std::is_same_v<Column, PairColumn> && tiling.out_at > 0;
    char *collected = (char *)picks + tiling.out_at + (uintptr_t)out % 16;
    uint32_t target = tiling.by_columns.divide(threadIdx.x);
    Column column(tile.rows, collects ? collected : out, tiling, target,
                  (blockIdx.y - target) * tiling.columns + threadIdx.x);
    __syncthreads();
    if (target < tiling.pass_targets && column.exists)
        blend_column<Dtype>(tiling, picks, column, target, tile.targets);
    if (collects) {
        __syncthreads();
        write_out(out, collected, tile.targets * tiling.row_bytes);
    }
}

template <rc_dtype Dtype> auto kernel_for(const Tiling &tiling) {
    if constexpr (Dtype != RC_FLOAT32) {
        if (tiling.vector_bytes == 2)
            return tiling.pairs ? resample<Dtype, PairColumn> : resample<Dtype, AlignedColumn<2>>;
    }
    return tiling.vector_bytes == 16  ? resample<Dtype, AlignedColumn<16>>
           : tiling.vector_bytes == 8 ? resample<Dtype, AlignedColumn<8>>
                                      : resample<Dtype, AlignedColumn<4>>;
}

cudaError_t launch_tiles(rc_resample job, const Tiling &tiling, cudaStream_t stream) {
    auto kernel = job.dtype == RC_FLOAT32   ? kernel_for<RC_FLOAT32>(tiling)
                  : job.dtype == RC_FLOAT16 ? kernel_for<RC_FLOAT16>(tiling)
                                            : kernel_for<RC_BFLOAT16>(tiling);
    dim3 grid(divide_up((uint32_t)job.target_count, tiling.targets),
              divide_up(tiling.across(), tiling.columns));
    size_t time_size = rc_element_size(job.time_dtype);

    cudaError_t status = cudaSuccess;
    for (int64_t left = job.batch; left > 0 && status == cudaSuccess; left -= job.batch) {
        job.batch = clamp<int64_t>(left, 1, MAX_GRID_HEIGHT * tiling.items);
        grid.z = divide_up((uint32_t)job.batch, tiling.items);
        status = launch(kernel, grid, tiling.threads(), tiling.shared_bytes, stream, job, tiling);
        job.data = (const char *)job.data + job.batch * job.sources * tiling.row_bytes;
        job.stamps = (const char *)job.stamps + job.batch * job.sources * time_size;
        job.targets = (const char *)job.targets + job.batch * job.target_count * time_size;
        job.out = (char *)job.out + job.batch * job.target_count * tiling.row_bytes;
    }
    return status;
}

} // namespace

cudaError_t rc_cuda_resample_optimized(const rc_resample *job, int multiprocessors,
                                       cudaStream_t stream) {
    /* Tiles count in 32 bits, and the grid's y must hold the columns. */
    if (job->sources > INT32_MAX || job->target_count > INT32_MAX ||
        job->width >= MAX_GRID_HEIGHT * LEAST_THREADS)
        return rc_cuda_resample_baseline(job, stream);
    Tiling tiling = tiling_for(*job, multiprocessors);
    if (tiling.items * job->sources * tiling.row_vectors > INT32_MAX)
        return rc_cuda_resample_baseline(job, stream);
    return launch_tiles(*job, tiling, stream);
}

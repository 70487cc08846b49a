/* The optimised dense kernel. A block takes a tile: several targets of one batch item, by all
 * columns or a share of very many. It caches the item's stamps in shared memory and searches once
 * for each target. Then each thread keeps to one vector of the row and walks down the targets. */
#include "kernels/cuda/launch.h"
#include "kernels/cuda/search.cuh"
#include "kernels/cuda/vector.cuh"
#include "kernels/dense.h"

#include <cuda_pipeline_primitives.h>

namespace {

constexpr uint32_t THREADS = 128;
constexpr uint32_t MAX_GRID_HEIGHT = 65535; /* in y and in z */
constexpr uint32_t CACHE_LINE = 128;

/* The grid's x counts tiles down the targets, y across the columns, and z the batch. */
struct Tiling {
    uint32_t targets;      /* in a full tile */
    uint32_t columns;      /* vectors across a full tile */
    uint32_t pass_targets; /* that the block covers with one vector a thread */
    uint32_t row_bytes;
    SmallDivisor by_columns;
    uint32_t cached;         /* stamps in shared memory */
    uint32_t stamp_stride;   /* above 1, the search ends in global memory */
    uint32_t prefetch_bytes; /* a tile's even share of its item's rows, or 0 */
};

struct __align__(8) Pick {
    uint32_t row;
    float weight;
};

/* How many targets a thread loads before it stores the first. */
__host__ __device__ constexpr uint32_t in_flight(int vector_bytes) {
    return vector_bytes == 16 ? 2 : 4;
}

/* Guesses that the targets are spread evenly, and starts those rows on their way to L2. */
__device__ __forceinline__ void prefetch_share(const char *data, uint64_t item_bytes,
                                               uint32_t share) {
    uint64_t begin = (uint64_t)blockIdx.x * share;
#pragma unroll 1
    for (uint32_t i = threadIdx.x * CACHE_LINE; i < share && begin + i < item_bytes;
         i += blockDim.x * CACHE_LINE)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(data + begin + i));
}

/* All lanes of the warp call it. */
template <typename Time>
__device__ __forceinline__ Pick pick_row(const Tiling &tiling, const Time *cache,
                                         const Time *stamps, uint32_t last, Time time) {
    uint32_t row = warp_search(cache, tiling.cached, time);
    Time before, after;
    if (tiling.stamp_stride == 1) {
        before = cache[row];
        after = cache[min(row + 1, last)];
    } else {
        row = bisect(stamps, row * tiling.stamp_stride, tiling.stamp_stride, last, time);
        before = stamps[row];
        after = stamps[min(row + 1, last)];
    }
    float weight;
    if constexpr (std::is_same_v<Time, float>)
        weight = rc_dense_weight_float(time, before, after);
    else
        weight = (float)rc_dense_weight_double(time, before, after);
    return {row, weight != 0 ? weight : HOLD};
}

/* `data` and `out` point at the thread's column, in the item's first row and the tile's. */
template <rc_dtype Dtype, int Count>
__device__ __forceinline__ void blend_column(const Tiling &tiling, const Pick *picks,
                                             uint32_t target, uint32_t targets, uint32_t last,
                                             const char *data, char *out) {
    using V = Vector<Dtype, Count>;
    constexpr uint32_t IN_FLIGHT = in_flight(sizeof(V));
#pragma unroll 1
    for (; target < targets; target += IN_FLIGHT * tiling.pass_targets) {
        V a[IN_FLIGHT], b[IN_FLIGHT];
        float weights[IN_FLIGHT];
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; i++) {
            Pick pick = picks[min(target + i * tiling.pass_targets, targets - 1)];
            /* A NaN target has a weight even where there is no second row. */
            uint32_t next = pick.weight != 0 ? min(pick.row + 1, last) : pick.row;
            weights[i] = pick.weight;
            a[i] = __ldg((const V *)(data + (uint64_t)pick.row * tiling.row_bytes));
            b[i] = __ldg((const V *)(data + (uint64_t)next * tiling.row_bytes));
        }
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; i++) {
            uint32_t row = target + i * tiling.pass_targets;
            V result = blend_vector<Dtype, Dtype, Count>(a[i], b[i], weights[i]);
            if (row < targets)
                *(V *)(out + (uint64_t)row * tiling.row_bytes) = result;
        }
    }
}

template <rc_dtype Dtype, int Count, typename Time>
__global__ void __launch_bounds__(THREADS) resample(rc_resample job, Tiling tiling) {
    extern __shared__ Pick picks[];
    Time *cache = (Time *)(picks + tiling.targets);

    uint32_t sources = (uint32_t)job.sources, target_count = (uint32_t)job.target_count;
    uint32_t first = blockIdx.x * tiling.targets;
    uint32_t targets = min(tiling.targets, target_count - first);
    uint64_t first_source = (uint64_t)blockIdx.z * sources;
    uint64_t first_target = (uint64_t)blockIdx.z * target_count + first;
    const Time *stamps = (const Time *)job.stamps + first_source;
    const Time *times = (const Time *)job.targets + first_target;
    const char *data = (const char *)job.data + first_source * tiling.row_bytes;

    /* The times are asked for first, or they would queue behind the prefetched rows. */
    Time time = times[min(threadIdx.x, targets - 1)];
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < tiling.cached; i += blockDim.x)
        __pipeline_memcpy_async(&cache[i], &stamps[i * tiling.stamp_stride], sizeof(Time));
    __pipeline_commit();
    prefetch_share(data, (uint64_t)sources * tiling.row_bytes, tiling.prefetch_bytes);
    __pipeline_wait_prior(0);
    __syncthreads();

    /* Whole warps go round, since the search needs every lane. */
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i / WARP * WARP < targets; i += blockDim.x) {
        Time next_time = i + blockDim.x < targets ? times[i + blockDim.x] : 0;
        Pick pick = pick_row(tiling, cache, stamps, sources - 1, time);
        if (i < targets)
            picks[i] = pick;
        time = next_time;
    }
    __syncthreads();

    uint32_t target = tiling.by_columns.divide(threadIdx.x);
    uint32_t column = blockIdx.y * tiling.columns + threadIdx.x - target * tiling.columns;
    uint32_t offset = column * sizeof(Vector<Dtype, Count>);
    if (target < tiling.pass_targets && offset < tiling.row_bytes)
        blend_column<Dtype, Count>(tiling, picks, target, targets, sources - 1, data + offset,
                                   (char *)job.out + first_target * tiling.row_bytes + offset);
}

/* Small tiles keep the blocks in step, which suits DRAM; large ones search less often. */
uint32_t targets_per_tile(const rc_resample &job, const Tiling &tiling, int vector_bytes,
                          int multiprocessors) {
    constexpr uint32_t BYTES_PER_THREAD = 32, MAX_PASSES = 16, BLOCKS_TO_FILL = 4;
    /* In either case a target has few bytes to read for the cost of its search. */
    bool search_bound = job.sources <= job.target_count || tiling.columns == 1;
    uint32_t passes = min(BYTES_PER_THREAD / vector_bytes * (search_bound ? 2 : 1), MAX_PASSES);

    /* A small job takes smaller tiles, so that it reaches every multiprocessor. */
    uint32_t fewest = tiling.columns == 1 ? 1 : in_flight(vector_bytes);
    int64_t all_passes = job.batch * divide_up<int64_t>(job.target_count, tiling.pass_targets) *
                         divide_up(tiling.row_bytes, tiling.columns * vector_bytes);
    while (passes > fewest && all_passes / passes < BLOCKS_TO_FILL * multiprocessors)
        passes /= 2;
    uint32_t target_count = (uint32_t)job.target_count;
    return divide_up(target_count, divide_up(target_count, passes * tiling.pass_targets));
}

/* A wrong guess wastes bandwidth. That is cheap where the output outweighs the source, and in a job
 * so small that latency is its cost. */
bool worth_prefetching(const rc_resample &job, const Tiling &tiling) {
    constexpr int64_t SMALL_JOB_BYTES = 16 << 20;
    return job.sources <= job.target_count ||
           (job.sources <= 3 * job.target_count &&
            job.batch * job.sources * tiling.row_bytes <= SMALL_JOB_BYTES);
}

Tiling tiling_for(const rc_resample &job, int vector_bytes, int multiprocessors) {
    Tiling tiling;
    uint32_t sources = (uint32_t)job.sources;
    tiling.row_bytes = (uint32_t)job.width * rc_element_size(job.dtype);
    uint32_t row_vectors = tiling.row_bytes / vector_bytes;
    tiling.columns = divide_up(row_vectors, divide_up(row_vectors, THREADS));
    tiling.by_columns = SmallDivisor(tiling.columns);
    tiling.pass_targets = min(THREADS / tiling.columns, (uint32_t)job.target_count);
    tiling.targets = targets_per_tile(job, tiling, vector_bytes, multiprocessors);

    /* Filling the cache should not cost much more than the searches that it serves. */
    tiling.stamp_stride = divide_up(sources, clamp(4 * tiling.targets, THREADS, 2048u));
    tiling.cached = divide_up(sources, tiling.stamp_stride);

    tiling.prefetch_bytes = 0;
    if (tiling.columns == row_vectors && worth_prefetching(job, tiling))
        tiling.prefetch_bytes =
            CACHE_LINE * (uint32_t)divide_up(job.sources * tiling.row_bytes * tiling.targets,
                                             job.target_count * CACHE_LINE);
    return tiling;
}

template <rc_dtype Dtype, int Bytes>
cudaError_t launch_tiles(rc_resample job, int multiprocessors, cudaStream_t stream) {
    constexpr int COUNT = Bytes / sizeof(Element<Dtype>);
    auto kernel = job.time_dtype == RC_FLOAT64 ? resample<Dtype, COUNT, double>
                                               : resample<Dtype, COUNT, float>;
    Tiling tiling = tiling_for(job, Bytes, multiprocessors);
    dim3 grid(divide_up((uint32_t)job.target_count, tiling.targets),
              divide_up(tiling.row_bytes, tiling.columns * Bytes));
    int threads = threads_for(tiling.pass_targets * tiling.columns, THREADS);
    size_t time_size = rc_element_size(job.time_dtype);
    size_t shared_bytes = tiling.targets * sizeof(Pick) + tiling.cached * time_size;

    cudaError_t status = cudaSuccess;
    for (int64_t left = job.batch; left > 0 && status == cudaSuccess; left -= grid.z) {
        grid.z = (uint32_t)clamp<int64_t>(left, 1, MAX_GRID_HEIGHT);
        status = launch(kernel, grid, threads, shared_bytes, stream, job, tiling);
        job.data = (const char *)job.data + grid.z * job.sources * tiling.row_bytes;
        job.stamps = (const char *)job.stamps + grid.z * job.sources * time_size;
        job.targets = (const char *)job.targets + grid.z * job.target_count * time_size;
        job.out = (char *)job.out + grid.z * job.target_count * tiling.row_bytes;
    }
    return status;
}

template <rc_dtype Dtype>
cudaError_t launch_widest(const rc_resample &job, int multiprocessors, cudaStream_t stream) {
    constexpr int SIZE = sizeof(Element<Dtype>);
    switch (alignment_of((uintptr_t)job.data | (uintptr_t)job.out | job.width * SIZE)) {
    case 16:
        return launch_tiles<Dtype, 16>(job, multiprocessors, stream);
    case 8:
        return launch_tiles<Dtype, 8>(job, multiprocessors, stream);
    case 4:
        return launch_tiles<Dtype, 4>(job, multiprocessors, stream);
    default:
        return launch_tiles<Dtype, SIZE>(job, multiprocessors, stream);
    }
}

} // namespace

cudaError_t rc_cuda_resample_optimized(const rc_resample *job, int multiprocessors,
                                       cudaStream_t stream) {
    /* Within one batch item the tiles count in 32 bits. */
    if (job->sources > INT32_MAX || job->target_count > INT32_MAX ||
        job->width > MAX_GRID_HEIGHT * THREADS)
        return rc_cuda_resample_baseline(job, stream);
    switch (job->dtype) {
    case RC_FLOAT16:
        return launch_widest<RC_FLOAT16>(*job, multiprocessors, stream);
    case RC_BFLOAT16:
        return launch_widest<RC_BFLOAT16>(*job, multiprocessors, stream);
    default:
        return launch_widest<RC_FLOAT32>(*job, multiprocessors, stream);
    }
}

/* How the dense call is cut into tiles, one for each block. A tile is some targets of one batch
 * item, or all those of several short ones; by all columns, or by a share of very many. */
#pragma once

#include "kernels/backend.h"
#include "kernels/convert.h"
#include "kernels/cuda/search.cuh"

constexpr uint32_t LEAST_THREADS = 128, MOST_THREADS = 256; /* in a block */
constexpr uint32_t CACHE_LINE = 128;
constexpr uint32_t IN_FLIGHT = 4; /* targets that a thread loads before it stores the first */
constexpr uint32_t WINDOW_BYTES = 16384; /* a window of stamps is smaller */
constexpr uint32_t WINDOW_MARGIN = 120;  /* stamps on either side, for clocks that drift or pause */

struct __align__(8) Pick {
    int32_t row;  /* once stored, where it starts: in vectors from the tile's first item */
    float weight; /* has its sign set where the next row is not to be read */

    __device__ bool blends() const {
        return !signbit(weight);
    }
};

/* The grid's x counts tiles down the targets, y across the columns, and z the batch. */
struct Tiling {
    uint32_t items;   /* in a full tile */
    uint32_t targets; /* of one item, in a full tile */
    uint32_t pickers; /* the threads that search */
    float share;      /* the sources that a tile's targets span, if they are spread evenly */
    uint32_t window; /* an item's stamps in shared memory: the share and its margins, or else one */
    uint32_t window_at;      /* in shared memory, after the picks */
    uint32_t prefetch_bytes; /* the share's rows, or 0 */
    uint32_t row_bytes, row_vectors;
    uint32_t columns;      /* threads across a tile */
    uint32_t pass_targets; /* that the block covers with one vector a thread */
    SmallDivisor by_columns, by_targets;
    bool prefetch_picks; /* so all of a tile's rows are under way at once, and none in vain */
    Bisection bisection; /* of the window */
    bool pairs;          /* a thread takes two vectors, since they have only 2 bytes */
    uint8_t vector_bytes;
    uint32_t out_at; /* in shared memory, where pairs collect their rows; or 0 */
    uint32_t shared_bytes;

    /* Threads across a whole row. A pair may start one element before its row. */
    uint32_t across() const {
        return pairs ? row_vectors / 2 + 1 : row_vectors;
    }
    uint32_t threads() const {
        return threads_for(pass_targets * columns, MOST_THREADS);
    }
};

/* The smallest block in which few threads are left over, or else the fullest. */
static Tiling lay_out_threads(const rc_resample &job) {
    Tiling tiling = {};
    tiling.row_bytes = (uint32_t)job.width * rc_element_size(job.dtype);
    tiling.vector_bytes = alignment_of((uintptr_t)job.data | (uintptr_t)job.out | tiling.row_bytes);
    tiling.row_vectors = tiling.row_bytes / tiling.vector_bytes;
    tiling.pairs = tiling.vector_bytes == 2 && job.width > 1;

    /* Pairs step down an even number of rows, which leaves them aligned. */
    uint32_t together = tiling.pairs ? 2 : 1, across = tiling.across(), fullest = 0;
    for (uint32_t threads = LEAST_THREADS; threads <= MOST_THREADS && fullest < 90;
         threads += WARP) {
        uint32_t columns = divide_up(across, divide_up(across, threads / together));
        uint32_t rows = threads / together / columns * together;
        if (uint32_t percent = 100 * rows * columns / threads; percent > fullest) {
            fullest = percent;
            tiling.columns = columns;
            tiling.pass_targets = rows;
        }
    }
    tiling.by_columns = SmallDivisor(tiling.columns);
    return tiling;
}

static void size_tiles(const rc_resample &job, uint32_t passes, Tiling &tiling) {
    uint32_t sources = (uint32_t)job.sources, targets = (uint32_t)job.target_count;
    uint32_t wanted = passes * tiling.pass_targets, stamp_bytes = rc_element_size(job.time_dtype);
    uint32_t most_stamps = WINDOW_BYTES / stamp_bytes - 1;
    tiling.items = max(min((wanted + targets / 2) / targets, most_stamps / sources), 1u);
    tiling.targets = divide_up(targets, divide_up(targets, wanted));
    tiling.by_targets = SmallDivisor(tiling.targets);
    tiling.pickers = threads_for(tiling.items * tiling.targets, tiling.threads());

    tiling.share = (float)sources / (float)targets * (float)tiling.targets;
    uint32_t window = min((uint32_t)tiling.share + 2 * WINDOW_MARGIN, sources);
    tiling.window = window <= most_stamps ? window : 1;
    tiling.bisection = Bisection::of(tiling.window, stamp_bytes);
}

/* The picks come first. The other parts start on 16 bytes, and have as many to spare. */
static void lay_out_shared(const rc_resample &job, bool collects, Tiling &tiling) {
    auto room_for = [](uint32_t bytes) { return divide_up(bytes, 16u) * 16 + 16; };
    uint32_t targets = tiling.items * tiling.targets;
    tiling.window_at = room_for(targets * sizeof(Pick));
    tiling.shared_bytes =
        tiling.window_at + room_for(tiling.items * tiling.window * rc_element_size(job.time_dtype));
    if (collects) {
        tiling.out_at = tiling.shared_bytes;
        tiling.shared_bytes += room_for(targets * tiling.row_bytes);
    }
}

/* Rows that are asked for before the search are a guess, and a wrong one wastes bandwidth. That is
 * cheap where the output outweighs the source, and in a job so small that latency is its cost. The
 * narrowest rows only hold up the stamps, which are then much of the job. On a large job a wrong
 * guess costs a third of the speed, and with wide rows even a right one costs 5%. */
static bool worth_guessing(const rc_resample &job, const Tiling &tiling) {
    int64_t bytes = job.batch * job.sources * tiling.row_bytes;
    bool most_are_read = job.sources <= 3 * job.target_count;
    if (tiling.row_bytes <= 16)
        return most_are_read && bytes <= 1 << 20;
    return tiling.columns == tiling.across() &&
           (job.sources <= job.target_count || (most_are_read && bytes <= 16 << 20));
}

static uint32_t share_bytes(const rc_resample &job, const Tiling &tiling) {
    return CACHE_LINE *
           (uint32_t)divide_up(job.sources * tiling.row_bytes * tiling.items * tiling.targets,
                               job.target_count * CACHE_LINE);
}

/* Small tiles keep the blocks in step, which suits DRAM; large ones cost fewer instructions. */
static uint32_t passes_for(const rc_resample &job, const Tiling &tiling, int multiprocessors) {
    constexpr uint32_t BLOCKS_TO_FILL = 4;
    uint32_t passes = IN_FLIGHT;
    if (tiling.columns > 2 && tiling.vector_bytes < 16 && job.sources < job.target_count)
        passes *= 4;
    else if (tiling.columns > 2 && tiling.vector_bytes < 8 && !worth_guessing(job, tiling))
        passes *= tiling.pairs ? 2 : 3;

    /* A small job takes smaller tiles, so that it reaches every multiprocessor. */
    int64_t each = divide_up<int64_t>(job.batch * job.target_count, tiling.pass_targets) *
                   divide_up(tiling.across(), tiling.columns) / multiprocessors;
    while (passes > IN_FLIGHT && each < BLOCKS_TO_FILL * passes)
        passes -= IN_FLIGHT;
    bool search_bound = tiling.columns <= 2;
    while (search_bound && passes > 1 && each < BLOCKS_TO_FILL * passes)
        passes /= 2;
    return each < passes ? min(passes, 2u) : passes;
}

static Tiling tiling_for(const rc_resample &job, int multiprocessors) {
    Tiling tiling = lay_out_threads(job);
    size_tiles(job, passes_for(job, tiling, multiprocessors), tiling);
    if (worth_guessing(job, tiling))
        tiling.prefetch_bytes = share_bytes(job, tiling);
    else
        tiling.prefetch_picks = tiling.row_bytes <= 96 && job.sources <= 4 * job.target_count;
    /* Collecting pairs saves partial writes to L2, but costs a barrier. */
    lay_out_shared(job, tiling.pairs && tiling.prefetch_picks, tiling);
    return tiling;
}

/* The gather of staged outputs, all in one launch.
 *
 * A block takes some targets of one output, or a slice of one wide row. Its threads first pick the
 * rows of every part and leave them in shared memory; then each writes cells. Numbers go along the
 * row, so that accesses are coalesced. Rotations go across the targets, so that a warp's lanes do
 * the same arithmetic. */
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/gather.h"

namespace {

constexpr uint32_t THREADS = 128;
constexpr uint32_t MOST_TARGETS = 128;                      /* in a block */
constexpr uint32_t BLOCK_ELEMENTS = 2048;                   /* of output, at most */
constexpr uint32_t MOST_READINGS = 2 * RC_MAX_STAGED_PARTS; /* in a block */
constexpr int OUTPUTS_PER_LAUNCH = 16;                      /* they travel as kernel arguments */

struct Blocks {
    rc_output output;
    int64_t end;       /* of this output's blocks, among those of the launch */
    uint32_t targets;  /* in a block; a power of two */
    uint32_t slices;   /* of a row; above 1, `targets` is 1 */
    uint32_t readings; /* of a target: its own parts, its bases, and under delta the step before */
};

struct Work {
    rc_recipe recipe;
    rc_plan plan;
    Blocks outputs[OUTPUTS_PER_LAUNCH];
};

struct Target {
    rc_form form;
    char *row; /* in the slot */
    const rc_sample *sample;
    int32_t step;
};

/* A block's share of the work. */
struct Tile {
    const Blocks &blocks;
    Target *targets;      /* in shared memory */
    rc_reading *readings; /* likewise, [targets][blocks.readings] */
    uint32_t count;       /* of targets */
    uint32_t slice;
};

/* Both ends of the rows, which for narrow ones is all of them. */
__device__ __forceinline__ void prefetch(const rc_reading &reading) {
    int64_t bytes = (int64_t)reading.width * rc_element_size((rc_dtype)reading.dtype);
    const char *last = reading.row + (reading.weight != 0 ? 2 * bytes : bytes) - 1;
    asm volatile("prefetch.global.L2 [%0];" ::"l"(reading.row));
    asm volatile("prefetch.global.L2 [%0];" ::"l"(last));
}

__device__ __forceinline__ void pick_rows(const Work &work, const Tile &tile, int64_t first) {
    const rc_output &output = tile.blocks.output;
    uint32_t own = threadIdx.x % tile.blocks.targets, slot = threadIdx.x / tile.blocks.targets;
    if (own >= tile.count)
        return;
    const rc_sample *sample = &work.plan.samples[(first + own) / output.step_count];
    int32_t step = (int32_t)((first + own) % output.step_count);
    const rc_form *form = rc_gather_form(&work.recipe, &output, sample);
    if (slot == 0)
        tile.targets[own] = {*form, rc_gather_row(&output, sample, step), sample, step};
    uint32_t parts = output.part_count + output.base_count;
    for (; slot < tile.blocks.readings; slot += THREADS / tile.blocks.targets) {
        int32_t part = slot < parts ? slot : slot - parts;
        const rc_track *track = &sample->tracks[output.first_part + part];
        rc_pick pick = slot >= (uint32_t)output.part_count && slot < parts
                           ? rc_gather_base_pick(sample, track)
                           : rc_gather_pick(&work.recipe, &output, sample, track,
                                            slot < parts ? step : max(step - 1, 0));
        rc_reading reading = rc_gather_reading(&output, form, part, track, pick);
        tile.readings[own * tile.blocks.readings + slot] = reading;
        prefetch(reading);
    }
}

__device__ __forceinline__ void write_mask(const Tile &tile, uint32_t own) {
    bool padding = false;
    for (int32_t part = 0; part < tile.blocks.output.part_count; part++)
        padding |= tile.readings[own * tile.blocks.readings + part].padding;
    const Target &target = tile.targets[own];
    rc_gather_write_mask(&tile.blocks.output, target.sample, target.step, padding);
}

/* A pose's first cell brings the other three with it, since they share their base. */
template <bool Turns>
__device__ __forceinline__ void write_cell(const Tile &tile, uint32_t own, uint32_t line,
                                           const rc_cell *cell) {
    const rc_output &output = tile.blocks.output;
    const Target &target = tile.targets[own];
    const rc_reading *readings = &tile.readings[own * tile.blocks.readings];
    bool before = cell->relative == RC_RELATIVE_DELTA && target.step > 0;
    rc_base base = rc_cell_base(
        cell, Turns, readings + output.part_count + (before ? output.base_count : 0), before, line);
    rc_line_place place = {target.row, (int64_t)line * output.run, 1, (rc_dtype)output.dtype};
    do
        rc_cell_write(&target.form, cell, Turns, readings, line, &base, place);
    while (Turns && cell->relative == RC_RELATIVE_SE3 && cell++->axis < 3);
}

/* A thread for each element of the row: it takes one of the numbers, and its own zero padding. */
__device__ __forceinline__ void write_numbers(const Tile &tile) {
    const rc_output &output = tile.blocks.output;
    uint32_t begin = tile.slice * BLOCK_ELEMENTS, width = output.width, run = output.run;
    uint32_t end = min(begin + BLOCK_ELEMENTS, tile.count * width);
    for (uint32_t i = begin + threadIdx.x; i < end; i += THREADS) {
        uint32_t own = i / width, element = i % width, column = element % run;
        const Target &target = tile.targets[own];
        const rc_form &form = target.form;
        if (column < (uint32_t)(form.cell_count - form.turn_count)) {
            rc_cell cell = form.cells[form.turn_count + column];
            write_cell<false>(tile, own, element / run, &cell);
        } else if (column >= (uint32_t)form.columns) {
            rc_blend zero = {nullptr, nullptr, 0, RC_BOOL, (rc_dtype)output.dtype};
            rc_blend_write(&zero, 0, target.row, element);
        }
    }
}

__device__ __forceinline__ void write_turns(const Tile &tile) {
    const rc_output &output = tile.blocks.output;
    uint32_t own = threadIdx.x % tile.blocks.targets, sharers = THREADS / tile.blocks.targets;
    if (own >= tile.count)
        return;
    const rc_form &form = tile.targets[own].form;
    uint32_t turns = form.turn_count, count = output.width / output.run * turns;
    for (uint32_t i = tile.slice * sharers + threadIdx.x / tile.blocks.targets; i < count;
         i += tile.blocks.slices * sharers)
        if (form.cells[i % turns].axis == 0)
            write_cell<true>(tile, own, i / turns, &form.cells[i % turns]);
}

/* Rotations take most of the registers, so a recipe without any has a kernel without them. */
template <bool Turns>
__global__ void __launch_bounds__(THREADS) gather_staged(const __grid_constant__ Work work) {
    __shared__ Target targets[MOST_TARGETS];
    extern __shared__ rc_reading readings[];
    const Blocks *blocks = work.outputs;
    int64_t begin = 0;
    while (blockIdx.x >= blocks->end)
        begin = blocks++->end;
    uint32_t block = (uint32_t)(blockIdx.x - begin);
    int64_t first = (int64_t)(block / blocks->slices) * blocks->targets;
    int64_t left = (int64_t)work.plan.sample_count * blocks->output.step_count - first;
    Tile tile = {*blocks, targets, readings, (uint32_t)min(left, (int64_t)blocks->targets),
                 block % blocks->slices};

    pick_rows(work, tile, first);
    __syncthreads();
    if (tile.slice == 0 && threadIdx.x < tile.count)
        write_mask(tile, threadIdx.x);
    write_numbers(tile);
    if constexpr (Turns)
        write_turns(tile);
}

Blocks blocks_of(const rc_output &output, int32_t samples, int64_t begin) {
    uint32_t readings = output.part_count * (output.has_delta ? 2 : 1) + output.base_count;
    uint32_t targets = MOST_TARGETS;
    while (targets > 1 &&
           ((int64_t)targets * output.width > BLOCK_ELEMENTS || targets * readings > MOST_READINGS))
        targets /= 2;
    uint32_t slices = divide_up<uint32_t>(output.width, BLOCK_ELEMENTS);
    int64_t count = divide_up<int64_t>((int64_t)samples * output.step_count, targets) * slices;
    return {output, begin + count, targets, slices, readings};
}

} // namespace

cudaError_t rc_cuda_gather_staged(const rc_recipe *recipe, rc_plan plan, bool turns,
                                  cudaStream_t stream) {
    cudaError_t status = cudaSuccess;
    for (int32_t next = 0; status == cudaSuccess && next < recipe->output_count;) {
        Work work = {*recipe, plan, {}};
        int64_t grid = 0;
        size_t shared_bytes = 0;
        for (int i = 0; i < OUTPUTS_PER_LAUNCH && next < recipe->output_count; next++) {
            if (!recipe->outputs[next].staged)
                continue;
            Blocks blocks = blocks_of(recipe->outputs[next], plan.sample_count, grid);
            work.outputs[i++] = blocks;
            grid = blocks.end;
            size_t bytes = blocks.targets * blocks.readings * sizeof(rc_reading);
            shared_bytes = bytes > shared_bytes ? bytes : shared_bytes;
        }
        status = grid > INT32_MAX ? cudaErrorInvalidConfiguration
                                  : launch(turns ? gather_staged<true> : gather_staged<false>,
                                           (unsigned)grid, THREADS, shared_bytes, stream, work);
    }
    return status;
}

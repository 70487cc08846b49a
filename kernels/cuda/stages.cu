/* The gather of staged outputs, all in one launch.
 *
 * A block takes some targets of one output, or a slice of one wide row. Its threads first pick the
 * rows of every part and leave them in shared memory; then each writes column ops (column ops.cuh).
 */
#include "kernels/cuda/column_ops.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/search.cuh"
#include "kernels/gather.h"

namespace {

constexpr uint32_t BLOCKS_PER_SM = 8; /* which caps a thread at 64 registers */
constexpr uint32_t ANY_BLOCKS_PER_SM = 4;
constexpr uint32_t MOST_TARGETS = 128;                      /* in a block */
constexpr uint32_t MOST_READINGS = 2 * RC_MAX_STAGED_PARTS; /* in a block */
constexpr uint32_t MOST_SPANS = 2 * RC_MAX_PARTS_WITH_SPANS;
constexpr int OUTPUTS_PER_LAUNCH = 16; /* they travel as kernel arguments */

struct StagedWork {
    rc_recipe recipe;
    rc_plan plan;
    bool labels; /* written with the first output */
    Blocks outputs[OUTPUTS_PER_LAUNCH];
};

/* A thread's own target. */
struct Step {
    const rc_sample *leader; /* the block's first sample */
    const rc_sample *sample;
    int32_t number;
};

/* Both ends of the rows, which for narrow ones is all of them. */
__device__ __forceinline__ void prefetch(const rc_reading &reading) {
    int64_t bytes = (int64_t)reading.width * rc_element_size((rc_dtype)reading.dtype);
    const char *last = reading.row + (reading.weight != 0 ? 2 * bytes : bytes) - 1;
    prefetch_to_l2(reading.row);
    prefetch_to_l2(last);
}

/* Returns whether the thread's target has the program and the types of the block's first. */
template <bool Any>
__device__ __forceinline__ bool pick_rows(const StagedWork &work, const StagedTile &tile,
                                          uint32_t own, uint32_t slot, Step mine) {
    const rc_output &output = tile.blocks.output;
    const rc_sample *sample = mine.sample, *leader = mine.leader;
    int32_t step = mine.number;
    const rc_program *program = rc_gather_program(&work.recipe, &output, sample);
    bool alike = program == rc_gather_program(&work.recipe, &output, leader);
    uint32_t parts = output.part_count + output.base_count;
    for (uint32_t i = slot; i < tile.blocks.readings; i += THREADS >> tile.blocks.shift) {
        int32_t part = i < parts ? i : i - parts;
        int32_t at = i < parts ? step : max(step - 1, 0);
        bool is_base = part >= output.part_count;
        rc_track track = sample->tracks[output.first_part + part];
        alike &= track.dtype == leader->tracks[output.first_part + part].dtype;
        rc_pick pick =
            track.picks
                ? track.picks[is_base ? 0 : at]
                : pick_at(track, is_base ? rc_target_of(&sample->anchors, sample->anchor, 0, 0)
                                         : rc_gather_target(&work.recipe, &output, sample, at));
        rc_reading reading = rc_reading_of(track.rows, (rc_dtype)track.dtype, tile.blocks.lines,
                                           program->part_columns[part], pick, output.pad_zero);
        tile.readings(own)[i] = reading;
        prefetch(reading);
        if (Any && output.has_spans)
            tile.spans(own)[i] =
                rc_gather_span(&work.recipe, &output, sample, &track, is_base ? -1 : at, pick);
    }
    if (slot == 0)
        tile.target(own) = {program, rc_gather_row(&output, sample, step), step};
    return alike;
}

__device__ __forceinline__ void write_mask(const StagedTile &tile, uint32_t own, Step step) {
    const rc_output &output = tile.blocks.output;
    bool padding = false;
    for (int32_t part = 0; part < output.part_count + output.base_count; part++)
        padding |= tile.readings(own)[part].padding;
    rc_gather_write_mask(&output, step.sample, step.number, padding);
}

/* Rotations need more registers than a thread has, so a recipe without any has a kernel without
 * them. Matrices and spans need more again, so theirs has fewer blocks. */
template <bool Turns, bool Any>
__global__ void __launch_bounds__(THREADS, Any ? ANY_BLOCKS_PER_SM : BLOCKS_PER_SM)
    gather_staged(const __grid_constant__ StagedWork work) {
    const Blocks *blocks = work.outputs;
    uint32_t begin = 0;
    while (blockIdx.x >= blocks->end)
        begin = (uint32_t)blocks++->end;
    uint32_t block = blockIdx.x - begin, most = 1 << blocks->shift;
    uint32_t steps = blocks->output.step_count;
    int64_t first = (int64_t)(block / blocks->slices) << blocks->shift;
    int64_t left = (int64_t)work.plan.sample_count * steps - first;
    StagedTile tile = {*blocks, (uint32_t)min(left, (int64_t)most), block % blocks->slices};

    /* Where there are more threads than targets, several share one, each in a slot. */
    uint32_t own = threadIdx.x & (most - 1), slot = threadIdx.x >> blocks->shift;
    uint32_t ahead = (uint32_t)(first % steps) + own;
    const rc_sample *leader = &work.plan.samples[first / steps];
    Step step = {leader, leader + ahead / steps, (int32_t)(ahead % steps)};

    bool alike =
        __syncthreads_and(own >= tile.count || pick_rows<Any>(work, tile, own, slot, step));
    if (tile.slice == 0 && threadIdx.x < tile.count) {
        write_mask(tile, own, step);
        if (work.labels && blocks == work.outputs && step.number == 0)
            rc_gather_write_labels(&work.recipe, step.sample);
    }
    write_numbers<Any>(tile, alike);
    if (Turns && own < tile.count)
        write_turns<Any>(tile, own, slot);
}

Blocks blocks_of(const rc_output &output, int32_t samples, int64_t begin) {
    uint32_t readings = output.part_count * (output.has_delta ? 2 : 1) + output.base_count;
    uint32_t targets = MOST_TARGETS, room = output.has_spans ? MOST_SPANS : MOST_READINGS;
    while (targets > 1 &&
           ((int64_t)targets * output.width > BLOCK_ELEMENTS || targets * readings > room))
        targets /= 2;
    uint32_t slices = divide_up<uint32_t>(output.width, BLOCK_ELEMENTS);
    int64_t count = divide_up<int64_t>((int64_t)samples * output.step_count, targets) * slices;
    return {output,
            begin + count,
            (uint32_t)__builtin_ctz(targets),
            (uint32_t)(output.width / output.run),
            slices,
            readings,
            target_words(output, readings)};
}

} // namespace

cudaError_t rc_cuda_gather_staged(const rc_recipe *recipe, rc_plan plan, rc_cuda_column_ops ops,
                                  cudaStream_t stream) {
    auto kernel = ops == RC_CUDA_NUMBERS ? gather_staged<false, false>
                  : ops == RC_CUDA_TURNS ? gather_staged<true, false>
                                         : gather_staged<true, true>;
    cudaError_t status = cudaSuccess;
    for (int32_t next = 0; status == cudaSuccess && next < recipe->output_count;) {
        StagedWork work = {*recipe, plan, next == 0, {}};
        int64_t grid = 0;
        size_t shared_bytes = 0;
        for (int i = 0; i < OUTPUTS_PER_LAUNCH && next < recipe->output_count; next++) {
            if (!recipe->outputs[next].staged)
                continue;
            Blocks blocks = blocks_of(recipe->outputs[next], plan.sample_count, grid);
            work.outputs[i++] = blocks;
            grid = blocks.end;
            size_t bytes = blocks.words * sizeof(uint64_t) << blocks.shift;
            shared_bytes = bytes > shared_bytes ? bytes : shared_bytes;
        }
        status = grid > INT32_MAX
                     ? cudaErrorInvalidConfiguration
                     : launch(kernel, (unsigned)grid, THREADS, shared_bytes, stream, work);
    }
    return status;
}

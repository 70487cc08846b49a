/* The optimised gather: all plain outputs in one launch, in tasks that a warp does alone.
 *
 * A task is up to 32 targets of one output, or a slice of one wide row. For each part, every lane
 * picks the rows of one target and posts a Move; then the whole warp carries out the moves, so that
 * neighbouring lanes touch neighbouring bytes however narrow the rows are. */
#include "kernels/cuda/launch.h"
#include "kernels/cuda/move.cuh"
#include "kernels/cuda/search.cuh"
#include "kernels/gather.h"

namespace {

constexpr int WARPS = 4, THREADS = WARPS * WARP; /* in a block */
constexpr int BLOCKS_PER_SM = 8;                 /* which caps a thread at 64 registers */
constexpr int64_t TASK_BYTES = 8192;             /* of output, at most */
constexpr int OUTPUTS_PER_LAUNCH = 16;           /* they travel as kernel arguments */
constexpr uint32_t SLICE_ALIGN = 128;            /* elements, so that a slice starts on a vector */

struct Tasks {
    rc_output output;
    int64_t end;      /* of this output's tasks, among those of the launch */
    uint32_t targets; /* in a task */
    uint32_t slices;  /* of a row; above 1, `targets` is 1 */
};

struct Work {
    rc_recipe recipe;
    rc_plan plan;
    int64_t label_tasks; /* they come first */
    int64_t task_count;
    Tasks outputs[OUTPUTS_PER_LAUNCH];
};

__device__ __forceinline__ void run_task(const Work &work, const Tasks &tasks, int64_t task,
                                         Move *moves) {
    const rc_output &output = tasks.output;
    uint32_t lane = threadIdx.x % WARP, slice = (uint32_t)(task % tasks.slices);
    int64_t first = task / tasks.slices * tasks.targets;
    int64_t left = (int64_t)work.plan.sample_count * output.step_count - first;
    uint32_t targets = (uint32_t)min(left, (int64_t)tasks.targets);

    /* Spare lanes repeat the last target, so that the warp stays whole. */
    uint32_t first_step = (uint32_t)(first % output.step_count);
    uint32_t ahead = first_step + min(lane, targets - 1);
    const rc_sample *sample =
        &work.plan.samples[first / output.step_count + ahead / output.step_count];
    int32_t step = (int32_t)(ahead % output.step_count);

    bool padding = false;
    for (int32_t p = output.first_part; p < output.first_part + output.part_count; p++) {
        rc_part part = work.recipe.parts[p];
        rc_track track = sample->tracks[p];
        rc_pick pick = track.picks
                           ? track.picks[step]
                           : pick_at(track, rc_gather_target(&work.recipe, &output, sample, step));
        padding |= rc_pick_is_padding(pick);

        rc_blend blend = rc_gather_blend(&output, &part, &track, pick);
        Move move = {rc_pick_is_blank(pick, output.pad_zero) ? nullptr : (const char *)blend.a,
                     (const char *)(blend.weight != 0 ? blend.b : blend.a),
                     rc_gather_address(&output, &part, sample, step), blend.weight, blend.from};
        uint32_t share = divide_up<uint32_t>(part.width, tasks.slices * SLICE_ALIGN) * SLICE_ALIGN;
        uint32_t begin = min(slice * share, (uint32_t)part.width);
        bool joined = part.run != part.width && part.run != output.run;
        Moves all = {moves,
                     targets,
                     begin,
                     min(share, part.width - begin),
                     (uint32_t)part.width,
                     joined ? (uint32_t)part.run : 0,
                     (uint32_t)output.run,
                     blend.to};
        if (all.elements > 0)
            carry_out(all, move);
    }
    if (slice == 0 && lane < targets)
        rc_gather_write_mask(&output, sample, step, padding);
}

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gather(const __grid_constant__ Work work) {
    __shared__ Move moves[WARPS][WARP];
    uint32_t warp = threadIdx.x / WARP;
    int64_t task = (int64_t)blockIdx.x * WARPS + warp;
    if (task < work.label_tasks) {
        int64_t i = task * WARP + threadIdx.x % WARP;
        if (i < work.plan.sample_count)
            rc_gather_write_labels(&work.recipe, &work.plan.samples[i]);
    } else if (task < work.task_count) {
        const Tasks *tasks = work.outputs;
        int64_t begin = work.label_tasks;
        while (task >= tasks->end)
            begin = tasks++->end;
        run_task(work, *tasks, task - begin, moves[warp]);
    }
}

Tasks tasks_of(const rc_output &output, int32_t samples, int64_t begin) {
    int64_t row_bytes = (int64_t)output.width * rc_element_size((rc_dtype)output.dtype);
    row_bytes = row_bytes > 0 ? row_bytes : 1;
    Tasks tasks = {output, begin, (uint32_t)clamp<int64_t>(TASK_BYTES / row_bytes, 1, WARP),
                   (uint32_t)divide_up<int64_t>(row_bytes, TASK_BYTES)};
    tasks.end +=
        divide_up<int64_t>((int64_t)samples * output.step_count, tasks.targets) * tasks.slices;
    return tasks;
}

} // namespace

cudaError_t rc_cuda_gather_optimized(const rc_recipe *recipe, rc_plan plan, cudaStream_t stream) {
    bool labels = true; /* left to the staged outputs, which can save this launch */
    for (int32_t i = 0; i < recipe->output_count; i++)
        labels &= !recipe->outputs[i].staged;
    int32_t next = 0;
    cudaError_t status;
    do {
        Work work = {};
        work.recipe = *recipe;
        work.plan = plan;
        work.task_count = work.label_tasks =
            labels && next == 0 ? divide_up<int64_t>(plan.sample_count, WARP) : 0;
        for (int i = 0; i < OUTPUTS_PER_LAUNCH && next < recipe->output_count; next++) {
            if (recipe->outputs[next].staged)
                continue;
            work.outputs[i] = tasks_of(recipe->outputs[next], plan.sample_count, work.task_count);
            work.task_count = work.outputs[i++].end;
        }
        status = launch(gather, (unsigned)divide_up<int64_t>(work.task_count, WARPS), THREADS, 0,
                        stream, work);
    } while (status == cudaSuccess && next < recipe->output_count);
    return status;
}

#include "kernels/gather.h"
#include "kernels/cpu/kernels.h"

typedef struct gathering {
    const rc_recipe *recipe;
    const rc_sample *samples;
    rc_row_writer *write_row;
    int64_t targets_per_sample; /* the steps of all outputs */
} gathering;

static void write_part(const gathering *work, const rc_output *output, const rc_part *part,
                       const rc_track *track, rc_pick pick, char *out) {
    rc_blend blend = rc_gather_blend(output, part, track, pick);
    const char *a = blend.a, *b = blend.b;
    int64_t from_size = rc_element_size(blend.from), to_size = rc_element_size(blend.to);
    bool blank = rc_gather_is_blank(output, pick);
    /* A part that is alone in its output is one stretch, whatever its last axis. */
    int32_t run = part->run == output->run ? part->width : part->run;
    for (int64_t i = 0, place = 0; i < part->width; i += run, place += output->run) {
        if (blank) {
            memset(out + place * to_size, 0, (size_t)(run * to_size));
            continue;
        }
        blend.a = a + i * from_size;
        blend.b = blend.weight != 0 ? b + i * from_size : NULL;
        work->write_row(&blend, run, out + place * to_size);
    }
}

static void write_step(const gathering *work, const rc_sample *sample, const rc_output *output,
                       int32_t step) {
    bool padding = false;
    for (int32_t p = output->first_part; p < output->first_part + output->part_count; p++) {
        const rc_part *part = &work->recipe->parts[p];
        const rc_track *track = &sample->tracks[p];
        rc_pick pick = rc_gather_pick(work->recipe, output, sample, track, step);
        padding |= pick.cover != RC_COVER_REAL;
        write_part(work, output, part, track, pick, rc_gather_place(output, part, sample, step));
    }
    rc_gather_write_mask(output, sample, step, padding);
}

static void gather_targets(void *context, int64_t begin, int64_t end) {
    const gathering *work = context;
    const rc_sample *sample = work->samples + begin / work->targets_per_sample;
    const rc_output *output = work->recipe->outputs;
    int64_t step = begin % work->targets_per_sample;
    for (int64_t target = begin; target < end; target++, step++) {
        while (step >= output->step_count) {
            step -= output->step_count;
            if (++output == work->recipe->outputs + work->recipe->output_count) {
                output = work->recipe->outputs;
                sample++;
            }
        }
        write_step(work, sample, output, (int32_t)step);
    }
}

void rc_cpu_gather(rc_pool *pool, rc_row_writer *write_row, const rc_recipe *recipe, rc_plan plan) {
    for (int32_t i = 0; i < plan.sample_count; i++)
        rc_gather_write_labels(recipe, &plan.samples[i]);

    gathering work = {recipe, plan.samples, write_row, 0};
    int64_t sample_bytes = 0;
    for (int32_t i = 0; i < recipe->output_count; i++) {
        const rc_output *output = &recipe->outputs[i];
        work.targets_per_sample += output->step_count;
        sample_bytes +=
            (int64_t)output->step_count * output->width * rc_element_size(output->dtype);
    }
    if (work.targets_per_sample > 0)
        rc_pool_run(pool, plan.sample_count * work.targets_per_sample,
                    rc_cpu_grain(sample_bytes / work.targets_per_sample), gather_targets, &work);
}

#include "tests/kernels/scene.h"
#include "kernels/span.h"

#include <string.h>

static rc_clock make_clock(clock_kind kind, int32_t rows, uint64_t *seed) {
    rc_clock clock = {.rate = 20, .count = kind == ONE_ROW ? 1 : rows};
    if (kind == FIXED_RATE)
        return clock;
    double *stamps = host_alloc(clock.count * sizeof *stamps);
    stamps[0] = random_between(seed, -0.1, 0.1);
    for (int32_t i = 1; i < clock.count; i++) {
        bool gap = kind == WITH_GAPS && random_bits(seed) % 8 == 0;
        stamps[i] = stamps[i - 1] + (gap ? 0.2 : random_between(seed, 0.02, 0.07));
    }
    clock.stamps = stamps;
    return clock;
}

static int64_t take_bytes(scene *world, size_t bytes_per_sample) {
    size_t offset = world->slot_bytes;
    world->slot_bytes += (world->test->batch * bytes_per_sample + 256) / 256 * 256;
    return (int64_t)offset;
}

static void add_part(scene *world, rc_output *output, const part_case *test, uint64_t *seed) {
    int32_t p = world->recipe.part_count++, run = test->run ? test->run : test->width;
    world->parts[p] = (rc_part){test->width, run, output->run};
    output->part_count++;
    output->width += test->width;
    output->run += run;
    for (int e = 0; e < EPISODES; e++) {
        rc_dtype dtype = e == 1 && test->other_dtype ? test->other_dtype : test->dtype;
        rc_clock clock = make_clock(test->clock, world->test->rows + e, seed);
        world->tracks[e][p] = (rc_track){
            .rows = random_elements(seed, dtype, (size_t)clock.count * test->width,
                                    world->test->specials),
            .clock = clock,
            .tolerance = 0.002,
            .max_gap = test->clock == WITH_GAPS ? 0.15 : INFINITY,
            .held = e == 2 ? 0.11 : 0,
            .dtype = dtype,
            .interp = test->interp,
        };
    }
}

static void add_output(scene *world, const output_case *test, uint64_t *seed) {
    rc_recipe *recipe = &world->recipe;
    rc_output *output = &world->outputs[recipe->output_count++];
    *output = (rc_output){.hz = test->hz,
                          .first_step = recipe->step_count,
                          .step_count = test->steps,
                          .first_part = recipe->part_count,
                          .dtype = test->dtype,
                          .pad_zero = test->pad_zero};
    for (int p = 0; p < MAX_PARTS && test->parts[p].width; p++)
        add_part(world, output, &test->parts[p], seed);
    output->offset =
        take_bytes(world, (size_t)test->steps * output->width * rc_dtype_size(test->dtype));
    output->mask_offset = test->no_mask ? -1 : take_bytes(world, test->steps);

    recipe->step_count += test->steps;
    int32_t *steps = realloc((void *)recipe->steps, recipe->step_count * sizeof *steps);
    require(steps, "out of memory");
    for (int32_t i = 0; i < test->steps; i++)
        steps[output->first_step + i] = i - test->steps / 3;
    recipe->steps = steps;
}

scene *scene_make(const gather_case *test) {
    scene *world = host_alloc(sizeof *world);
    uint64_t seed = (uint64_t)(test - gather_cases);
    world->test = test;
    world->recipe = (rc_recipe){.outputs = world->outputs, .parts = world->parts};
    for (int i = 0; i < MAX_OUTPUTS && test->outputs[i].steps; i++)
        add_output(world, &test->outputs[i], &seed);
    world->recipe.episode_index_offset = take_bytes(world, sizeof(int64_t));
    world->recipe.frame_index_offset = take_bytes(world, sizeof(int64_t));
    world->recipe.timestamp_offset =
        test->anchors == FIXED_RATE ? -1 : take_bytes(world, sizeof(double));
    world->bytes = world->slot_bytes * ((test->samples + test->batch - 1) / test->batch);

    for (int e = 0; e < EPISODES; e++)
        world->anchors[e] = make_clock(test->anchors, test->rows + e, &seed);
    world->samples = host_alloc(test->samples * sizeof *world->samples);
    for (int32_t i = 0; i < test->samples; i++) {
        int e = (int)(random_bits(&seed) % EPISODES);
        int32_t anchor = (int32_t)(random_bits(&seed) % world->anchors[e].count);
        world->samples[i] = (rc_sample){.tracks = world->tracks[e],
                                        .anchors = world->anchors[e],
                                        .anchor = anchor,
                                        .batch_index = i % test->batch,
                                        .episode_index = e,
                                        .frame_index = anchor + ((int64_t)i << 33),
                                        .timestamp = random_between(&seed, 0, 1e9)};
    }
    return world;
}

void scene_free(scene *world) {
    for (int e = 0; e < EPISODES; e++) {
        for (int32_t p = 0; p < world->recipe.part_count; p++) {
            free((void *)world->tracks[e][p].rows);
            free((void *)world->tracks[e][p].clock.stamps);
        }
        free((void *)world->anchors[e].stamps);
    }
    free((void *)world->recipe.steps);
    free(world->samples);
    free(world);
}

static rc_clock upload_clock(device *on, rc_clock clock) {
    if (clock.stamps)
        clock.stamps = upload(on, clock.stamps, clock.count * sizeof(double), 0);
    return clock;
}

/* A track with picks and without a clock. A base has one step, at the anchor. */
static rc_track picked_track(const scene *world, device *on, const rc_output *output, int32_t p,
                             const rc_track *uploaded, const rc_sample *sample) {
    bool is_base = p >= output->first_part + output->part_count;
    int32_t count = is_base ? 1 : output->step_count;
    rc_pick *picks = host_alloc(count * sizeof *picks);
    rc_row_span *spans = host_alloc(count * sizeof *spans);
    for (int32_t i = 0; i < count; i++) {
        int32_t step = is_base ? 0 : world->recipe.steps[output->first_step + i];
        picks[i] = rc_pick_at(&sample->tracks[p],
                              rc_target_of(&sample->anchors, sample->anchor, step, output->hz));
        spans[i] =
            rc_span_at(&sample->tracks[p],
                       rc_tick_of(&sample->anchors, sample->anchor, step, output->hz), picks[i]);
        if (spans[i].stamps)
            spans[i].stamps = uploaded->clock.stamps + picks[i].row;
    }
    rc_track track = {.rows = uploaded->rows,
                      .picks = upload(on, picks, count * sizeof *picks, 0),
                      .spans =
                          output->has_spans ? upload(on, spans, count * sizeof *spans, 0) : NULL,
                      .dtype = uploaded->dtype};
    free(picks);
    free(spans);
    return track;
}

/* Gives a sample tracks of its own. */
static void pick_on_host(const scene *world, device *on, const rc_track *uploaded,
                         rc_sample *sample) {
    rc_track tracks[MAX_OUTPUTS * MAX_PARTS];
    for (const rc_output *o = world->outputs; o < world->outputs + world->recipe.output_count;
         o++) {
        for (int32_t p = o->first_part; p < o->first_part + o->part_count + o->base_count; p++) {
            tracks[p] = picked_track(world, on, o, p, &uploaded[p], sample);
            tracks[p].program = uploaded[p].program;
        }
    }
    sample->tracks = upload(on, tracks, world->recipe.part_count * sizeof *tracks, 0);
    sample->anchors = (rc_clock){0};
    sample->anchor = -1;
}

static rc_plan upload_plan(const scene *world, device *on, char *slots, bool host_picks) {
    int32_t count = world->test->samples;
    rc_sample *samples = host_alloc(count * sizeof *samples);
    for (int e = 0; e < EPISODES; e++) {
        rc_track tracks[MAX_OUTPUTS * MAX_PARTS];
        for (int32_t p = 0; p < world->recipe.part_count; p++) {
            rc_track *track = memcpy(&tracks[p], &world->tracks[e][p], sizeof *track);
            size_t row_bytes = world->parts[p].width * rc_dtype_size(track->dtype);
            track->rows = upload(on, track->rows, track->clock.count * row_bytes, 16);
            track->clock = upload_clock(on, track->clock);
        }
        const rc_track *shared = upload(on, tracks, world->recipe.part_count * sizeof *tracks, 0);
        rc_clock anchors = upload_clock(on, world->anchors[e]);
        for (int32_t i = 0; i < count; i++) {
            if (world->samples[i].episode_index != e)
                continue;
            samples[i] = world->samples[i];
            samples[i].slot = slots + i / world->test->batch * world->slot_bytes;
            /* A few samples keep their clocks, as where some episodes are resident. */
            if (host_picks && i % 5 != 4) {
                pick_on_host(world, on, tracks, &samples[i]);
            } else {
                samples[i].tracks = shared;
                samples[i].anchors = anchors;
            }
        }
    }
    rc_plan plan = {upload(on, samples, count * sizeof *samples, 0), count};
    free(samples);
    return plan;
}

char *scene_gather(const scene *world, device *on, rc_kernel kernel, bool host_picks) {
    char *slots = output_alloc(on, world->bytes, 0);
    gather_and_wait(on, &world->recipe, upload_plan(world, on, slots, host_picks), kernel);
    slots = output_fetch(on, slots, world->bytes, world->test->name);
    free_all(on);
    return slots;
}

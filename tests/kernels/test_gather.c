/* The gather's table of cases, on every kernel of every back end. */
#include "tests/kernels/reference.h"
#include "tests/kernels/scene.h"

#include <math.h>
#include <string.h>

static double stamp(const rc_clock *clock, int32_t row) {
    return clock->stamps ? clock->stamps[row] : clock->start + row / clock->rate;
}

/* The rule of kernels/pick.h, said another way. */
static rc_pick expected_pick(const rc_sample *sample, const rc_track *track, int32_t step,
                             double hz) {
    const rc_clock *anchors = &sample->anchors, *clock = &track->clock;
    int32_t wanted = sample->anchor + (hz > 0 ? 0 : step), held = wanted;
    if (anchors->stamps)
        held = (int32_t)fmin(fmax(wanted, 0), anchors->count - 1);
    double time = stamp(anchors, held) + (hz > 0 ? step / hz : 0);

    int32_t previous = 0, last = clock->count - 1;
    while (previous < last && stamp(clock, previous + 1) <= time)
        previous++;
    int32_t next = previous < last ? previous + 1 : last;
    double before = stamp(clock, previous), after = stamp(clock, next);
    int32_t nearest = fabs(after - time) < fabs(time - before) - 1e-9 ? next : previous;

    rc_pick pick = {0, previous, RC_COVER_REAL};
    bool on_stamp = fabs(stamp(clock, nearest) - time) <= track->tolerance;
    if (!on_stamp &&
        (time < before || time > after + (previous == last ? track->held + track->tolerance : 0)))
        pick.cover = RC_COVER_OUTSIDE;
    else if (!on_stamp && after - before > track->max_gap)
        pick.cover = RC_COVER_GAP;
    else if (on_stamp || track->interp == RC_INTERP_NEAREST)
        pick.row = nearest;
    else if (track->interp == RC_INTERP_LINEAR && previous < last)
        pick.weight = (time - before) / (after - before);
    if (held != wanted)
        pick.cover = RC_COVER_OUTSIDE;
    return pick;
}

/* One sample's slot from the kernel under test and from the portable CPU kernel. Checking poisons
 * what it has read, so whatever is not poison at the end was written astray. */
typedef struct checking {
    const scene *world;
    const rc_sample *sample;
    char *slot;
    const char *plain;
} checking;

static uint64_t take(const checking *check, int64_t offset, rc_dtype dtype, size_t i) {
    uint64_t bits = bits_at(check->slot + offset, dtype, i);
    require(is_same(dtype, bits, bits_at(check->plain + offset, dtype, i)),
            "%s: element %zu at offset %ld differs from the portable CPU kernel's",
            check->world->test->name, i, (long)offset);
    memset(check->slot + offset + i * rc_dtype_size(dtype), POISON, rc_dtype_size(dtype));
    return bits;
}

static void check_part(const checking *check, const rc_output *output, int32_t p, size_t out_row,
                       rc_pick pick) {
    const rc_part *part = &check->world->parts[p];
    const rc_track *track = &check->sample->tracks[p];
    bool blank = output->pad_zero && pick.cover == RC_COVER_OUTSIDE;
    for (size_t i = 0; i < (size_t)part->width; i++) {
        size_t column = i / part->run * output->run + part->column + i % part->run;
        uint64_t got = take(check, output->offset, output->dtype, out_row * output->width + column);
        size_t at = (size_t)pick.row * part->width + i;
        uint64_t a = bits_at(track->rows, track->dtype, at);
        uint64_t b = pick.weight != 0 ? bits_at(track->rows, track->dtype, at + part->width) : 0;
        require(blank ? got == 0 : is_blend(output->dtype, got, track->dtype, a, b, pick.weight),
                "%s: part %d, row %zu, element %zu: %.9g is not %.9g to %.9g at %.9g (cover %d)",
                check->world->test->name, p, out_row, i, decode(output->dtype, got),
                decode(track->dtype, a), decode(track->dtype, b), pick.weight, pick.cover);
    }
}

static void check_sample(const checking *check, size_t covers[3]) {
    const rc_recipe *recipe = &check->world->recipe;
    const rc_sample *sample = check->sample;
    const char *name = check->world->test->name;
    for (int32_t o = 0; o < recipe->output_count; o++) {
        const rc_output *output = &recipe->outputs[o];
        for (int32_t step = 0; step < output->step_count; step++) {
            size_t row = (size_t)sample->batch_index * output->step_count + step;
            bool padding = false;
            for (int32_t p = output->first_part; p < output->first_part + output->part_count; p++) {
                rc_pick pick = expected_pick(sample, &sample->tracks[p],
                                             recipe->steps[output->first_step + step], output->hz);
                check_part(check, output, p, row, pick);
                padding |= pick.cover != RC_COVER_REAL;
                covers[pick.cover]++;
            }
            require(output->mask_offset < 0 ||
                        take(check, output->mask_offset, RC_BOOL, row) == padding,
                    "%s: output %d, row %zu: wrong mask", name, o, row);
        }
    }
    require(take(check, recipe->episode_index_offset, RC_INT64, sample->batch_index) ==
                    (uint64_t)sample->episode_index &&
                take(check, recipe->frame_index_offset, RC_INT64, sample->batch_index) ==
                    (uint64_t)sample->frame_index,
            "%s: wrong index", name);
    require(recipe->timestamp_offset < 0 ||
                take(check, recipe->timestamp_offset, RC_FLOAT64, sample->batch_index) ==
                    encode(RC_FLOAT64, sample->timestamp),
            "%s: wrong timestamp", name);
}

static void check_table(device *on, rc_kernel kernel) {
    device *cpu = open_cpu();
    size_t covers[3] = {0};
    for (const gather_case *test = gather_cases; test < gather_cases + gather_case_count; test++) {
        scene *world = scene_make(test);
        char *plain = scene_gather(world, cpu, RC_KERNEL_BASELINE, false);
        char *slots = scene_gather(world, on, kernel, false);
        char *host_picked = scene_gather(world, on, kernel, true);
        require(memcmp(slots, host_picked, world->bytes) == 0,
                "%s: the host's picks give other bytes than the device's", test->name);
        for (int32_t i = 0; i < test->samples; i++) {
            size_t offset = i / test->batch * world->slot_bytes;
            check_sample(&(checking){world, &world->samples[i], slots + offset, plain + offset},
                         covers);
        }
        for (size_t i = 0; i < world->bytes; i++)
            require(slots[i] == POISON, "%s: byte %zu is in no sample's tensor", test->name, i);
        free(plain);
        free(slots);
        free(host_picked);
        scene_free(world);
    }
    cr_assert(covers[RC_COVER_REAL] && covers[RC_COVER_GAP] && covers[RC_COVER_OUTSIDE]);
    close_device(cpu);
    close_device(on);
}

Test(cpu_kernels, gather_portable) {
    check_table(open_cpu(), RC_KERNEL_BASELINE);
}

Test(cpu_kernels, gather_vectorised) {
    check_table(open_cpu(), RC_KERNEL_OPTIMIZED);
}

Test(cuda_kernels, gather_baseline) {
    check_table(open_gpu(), RC_KERNEL_BASELINE);
}

Test(cuda_kernels, gather_optimized) {
    check_table(open_gpu(), RC_KERNEL_OPTIMIZED);
}

/* A gather case made concrete: random episodes, a recipe and samples, all on the host. */
#pragma once

#include "tests/kernels/gather_cases.h"
#include "tests/kernels/harness.h"

enum { EPISODES = 3 };

typedef struct scene {
    const gather_case *test;
    rc_recipe recipe;
    rc_output outputs[MAX_OUTPUTS];
    rc_part parts[MAX_OUTPUTS * MAX_PARTS];
    rc_track tracks[EPISODES][MAX_OUTPUTS * MAX_PARTS];
    rc_clock anchors[EPISODES];
    rc_sample *samples;       /* without slots; sample i is in batch i / test->batch */
    size_t slot_bytes, bytes; /* of one batch, and of all */
} scene;

scene *scene_make(const gather_case *test);
void scene_free(scene *world);

/* Gathers it, with the rows picked by the device or the host. The caller frees the slots. */
char *scene_gather(const scene *world, device *on, rc_kernel kernel, bool host_picks);

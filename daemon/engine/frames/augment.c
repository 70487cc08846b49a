#include "daemon/engine/frames/augment.h"

#include "daemon/sampler/permutation.h"

uint64_t rc_augment_key(uint64_t seed, uint64_t epoch, uint64_t position) {
    return rc_random_key(rc_random_key(seed, RC_DRAW_SAMPLE, epoch), RC_DRAW_SAMPLE, position);
}

uint64_t rc_augment_key_of_anchor(int32_t episode, int32_t anchor) {
    return rc_random_key((uint64_t)episode, RC_DRAW_ANCHOR, (uint64_t)anchor);
}

static float draw_within(rc_range range, uint64_t key, uint64_t counter) {
    double share = (double)(rc_random_key(key, RC_DRAW_JITTER, counter) >> 11) * 0x1p-53;
    return (float)(range.least + (range.most - range.least) * share);
}

rc_jitter rc_draw_jitter(const rc_image_output *output, uint64_t key) {
    const rc_image_spec *image = &output->image;
    if (!image->stages.jitter)
        return (rc_jitter){0};
    key ^= output->name_key;
    return (rc_jitter){draw_within(image->brightness, key, 0), draw_within(image->contrast, key, 1),
                       draw_within(image->saturation, key, 2), draw_within(image->hue, key, 3)};
}

/* Half the slack, rounded to even as torchvision rounds it. */
static int32_t centred(int32_t slack) {
    return slack / 2 + (slack % 4 == 3);
}

static int32_t share_of(int32_t slack, uint32_t bits) {
    return (int32_t)(((uint64_t)slack + 1) * bits >> 32);
}

void rc_draw_crop(const rc_image_output *output, uint64_t key, int32_t step,
                  const rc_image_recipe *recipe, rc_job_frame *frame) {
    const rc_image_spec *image = &output->image;
    int32_t down = recipe->source.height - recipe->rows.cropped;
    int32_t across = recipe->source.width - recipe->columns.cropped;
    if (!image->random_crop) {
        frame->top = centred(down);
        frame->left = centred(across);
        return;
    }
    uint64_t bits = rc_random_key(key ^ output->name_key, RC_DRAW_CROP,
                                  image->crop_per_frame ? (uint64_t)step : 0);
    frame->top = share_of(down, (uint32_t)(bits >> 32));
    frame->left = share_of(across, (uint32_t)bits);
}

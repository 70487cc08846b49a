#include "daemon/spec/outputs.h"

#include <string.h>

const char *const rc_relative_names[] = {"none", "subtract", "se3", "delta", NULL};
const char *const rc_scaling_names[] = {"mean_std", "min_max", "quantile", NULL};

const char *rc_stages_computing(const rc_stages_spec *stages) {
    return stages->relative_count    ? "relative"
           : stages->rotation        ? "rotation"
           : stages->normalize_count ? "normalize"
                                     : NULL;
}

bool rc_stages_have_delta(const rc_stages_spec *stages) {
    for (int32_t i = 0; i < stages->relative_count; i++)
        if (stages->relative[i].mode == RC_RELATIVE_DELTA)
            return true;
    return false;
}

bool rc_image_spec_acts(const rc_image_spec *image) {
    const rc_image_stages *stages = &image->stages;
    return stages->flip_vertical || stages->crop.height || stages->resize.height ||
           stages->jitter || stages->normalize || stages->chw;
}

bool rc_is_batch_index_name(const char *name) {
    return strcmp(name, RC_EPISODE_INDEX_NAME) == 0 || strcmp(name, RC_FRAME_INDEX_NAME) == 0 ||
           strcmp(name, RC_TIMESTAMP_NAME) == 0;
}

/* The stages that an output's images pass. See docs/images.md. */
#ifndef RC_SPEC_IMAGES_H
#define RC_SPEC_IMAGES_H

#include "kernels/image/recipe.h"

typedef struct rc_range {
    double least, most;
} rc_range;

typedef struct rc_image_spec {
    const char *key; /* the first that is written, or NULL */
    rc_image_stages stages;
    bool random_crop, crop_per_frame;
    rc_range brightness, contrast, saturation, hue;
    int32_t channels; /* that `normalize` names; 0 where it suits any */
} rc_image_spec;

/* Whether any stage does something. */
bool rc_image_spec_acts(const rc_image_spec *image);

/* Ends the messages of a `normalize` that is for images, since it may have been meant for numbers.
 */
#define RC_NORMALIZE_NUMBERS_HINT                                                                  \
    "; numbers take mean_std, min_max or quantile, and your own mean and std from a `stats` file"

#endif

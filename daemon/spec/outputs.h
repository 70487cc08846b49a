/* What the spec says of each output. */
#pragma once

#include "daemon/spec/columns.h"
#include "kernels/image/recipe.h"
#include "kernels/ops/table.h"

typedef struct rc_relative_spec {
    const int32_t *to; /* indexes of the output's bases */
    int32_t to_count;
    rc_relative mode;
    rc_columns columns;
    int line;
} rc_relative_spec;

typedef enum rc_scaling { RC_SCALING_MEAN_STD, RC_SCALING_MIN_MAX, RC_SCALING_QUANTILE } rc_scaling;

#define RC_DEFAULT_EPS 1e-4

typedef struct rc_normalize_spec {
    rc_scaling mode;
    rc_columns columns;
    double eps;
    bool clip;
    int line;
} rc_normalize_spec;

/* The stages that an output's numbers pass. */
typedef struct rc_stages_spec {
    const rc_relative_spec *relative;
    int32_t relative_count;
    const int32_t *bases; /* the streams in use that any `to` names, each once */
    int32_t base_count;
    rc_kind rotation; /* RC_KIND_PLAIN without one */
    const rc_normalize_spec *normalize;
    int32_t normalize_count;
    int32_t pad_to; /* 0 without one */
} rc_stages_spec;

/* As a spec writes them, in the order of their enums, and then NULL. */
extern const char *const rc_relative_names[];
extern const char *const rc_scaling_names[];

/* The first stage that turns numbers into others, and so needs a float type; or NULL. */
const char *rc_stages_computing(const rc_stages_spec *stages);

bool rc_stages_have_delta(const rc_stages_spec *stages);

typedef struct rc_array_spec {
    const char *key;
    const char *file, *path; /* NULL where the array is not given */
    int line;
} rc_array_spec;

typedef struct rc_op_spec {
    int32_t op; /* its row in the table */
    rc_array_spec arrays[RC_ARRAY_COUNT];
    float number;
    rc_activation activation;
    int32_t heads;
    int line;
} rc_op_spec;

/* The fused ops that they pass last. */
typedef struct rc_ops_spec {
    const rc_op_spec *list;
    int32_t count;
} rc_ops_spec;

typedef struct rc_range {
    double least, most;
} rc_range;

/* The stages that an output's images pass. */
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

/* The tensors that a batch holds beside its outputs. */
#define RC_EPISODE_INDEX_NAME "episode_index"
#define RC_FRAME_INDEX_NAME "frame_index"
#define RC_TIMESTAMP_NAME "timestamp"
#define RC_MASK_SUFFIX "_is_pad"

/* Whether it is one of the first three. */
bool rc_is_batch_index_name(const char *name);

typedef struct rc_output_spec {
    const char *name;
    const char *mask_name; /* NULL without a mask */
    const int32_t *from;   /* indexes of streams in use */
    int32_t from_count;
    const int32_t *steps; /* a single 0 without a time axis */
    int32_t step_count;
    bool has_steps;
    bool from_list;
    bool pad_zero;
    bool declines_mask; /* it says `mask: false`, which accepts padding unseen */
    bool is_complete;   /* anchors at which it has padding are left out */
    double hz;          /* 0 counts in anchors */
    int dtype;          /* rc_dtype; negative for the default */
    rc_stages_spec stages;
    rc_ops_spec ops;
    rc_image_spec image;
    int line;
} rc_output_spec;

/* An output's parts are the streams whose rows it reads: those of `from`, then its bases. */
static inline int32_t rc_output_part_count(const rc_output_spec *output) {
    return output->from_count + output->stages.base_count;
}

static inline int32_t rc_output_stream(const rc_output_spec *output, int32_t part) {
    return part < output->from_count ? output->from[part]
                                     : output->stages.bases[part - output->from_count];
}

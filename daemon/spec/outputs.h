/* What the spec says of each output. */
#ifndef RC_SPEC_OUTPUTS_H
#define RC_SPEC_OUTPUTS_H

#include "daemon/spec/images.h"
#include "daemon/spec/ops.h"
#include "daemon/spec/stages.h"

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

#endif

/* An output's ops, checked against its shape and their arrays' files. No device is needed. */
#pragma once

#include "daemon/dataset/streams/view.h"
#include "daemon/transforms/plans.h"
#include "proto/wire.h"

typedef struct rc_op_link {
    const rc_op *op;
    const rc_op_spec *spec;
    const rc_view *arrays[RC_ARRAY_COUNT]; /* NULL where not given */
    int64_t rows, width_in, width_out;     /* of one sample */
    int64_t shape[RC_MAX_RANK];            /* of a sample, as it reaches the op */
    int rank;
} rc_op_link;

/* The gather writes the output at `offset` in a slot, and the last op writes it there again. */
typedef struct rc_op_chain {
    const rc_op_link *links;
    int32_t count; /* 0 for an output without ops */
    rc_dtype dtype;
    bool needs_mask;
    uint64_t room; /* bytes for each sample: the larger of what goes in and comes out */
    int64_t offset, mask_offset; /* for the caller to set */
} rc_op_chain;

/* Refuses ops on images. */
bool rc_op_chain_check_streams(const rc_transform_plans *plans, rc_error *error);

/* `tensor` comes with the type and shape that enter the ops, and leaves with the result's. */
bool rc_op_chain_plan(const rc_transform_plans *plans, const rc_output_spec *output,
                      rc_store *store, rc_wire_tensor *tensor, rc_op_chain *chain, rc_error *error);

/* The form of a batch: its tensors' types, shapes and places in a slot, for clients and kernels. */
#pragma once

#include "daemon/engine/ops/chain.h"
#include "daemon/engine/schema/image_outputs.h"

typedef struct rc_schema {
    rc_recipe recipe;            /* the gather's outputs */
    rc_image_outputs cameras;    /* the image kernel's */
    rc_op_chain *chains;         /* one for each of the gather's outputs */
    const int32_t *part_streams; /* the stream in use behind each of the recipe's parts */
    rc_wire_tensor *tensors;
    uint32_t tensor_count;
    size_t slot_bytes;
} rc_schema;

/* The recipe takes the plans' programs as they are then. */
bool rc_schema_build(const rc_transform_plans *plans, rc_diagnostics *diagnostics, rc_store *store,
                     uint32_t batch_size, rc_arena *arena, rc_schema *schema, rc_error *error);

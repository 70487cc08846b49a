/* The form of a batch: its tensors' types, shapes and places in a slot, for clients and kernels. */
#ifndef RC_ENGINE_SCHEMA_H
#define RC_ENGINE_SCHEMA_H

#include "daemon/dataset/index.h"
#include "proto/wire.h"

typedef struct rc_schema {
    rc_recipe recipe;
    const int32_t *part_streams; /* the stream in use behind each of the recipe's parts */
    rc_wire_tensor *tensors;
    uint32_t tensor_count;
    size_t slot_bytes;
} rc_schema;

bool rc_schema_build(const rc_spec *spec, rc_index *index, uint32_t batch_size, rc_arena *arena,
                     rc_schema *schema, rc_error *error);

#endif

/* An output's `ops`. */
#include "daemon/spec/ops.h"
#include "daemon/spec/sections.h"

#include <float.h>

static const double default_eps = 1e-5;

static rc_array_spec read_array(rc_reader *reader, rc_value map) {
    if (!map.node)
        return (rc_array_spec){0};
    if (!rc_value_is_map(map))
        rc_reader_fail(reader, map, "%s must name an array in HDF5, as {file: FILE, path: PATH}",
                       map.key);
    rc_read_map(reader, map, RC_WORDS("file", "path"));
    rc_array_spec array = {.key = rc_reader_join(reader, map.key, ""), .line = map.line};
    array.file = rc_read_text(reader, rc_read_required(reader, map, "file"));
    array.path = rc_read_path(reader, rc_read_required(reader, map, "path"));
    return array;
}

static void read_relu_scale(rc_reader *reader, rc_value map, rc_op_spec *op) {
    rc_read_map(reader, map, RC_WORDS("op", "scale"));
    rc_value scale = rc_read_required(reader, map, "scale");
    if (rc_value_is_map(scale))
        op->arrays[RC_ARRAY_OTHER] = read_array(reader, scale);
    else
        op->number = (float)rc_read_number(reader, scale, -FLT_MAX, FLT_MAX, 1);
}

static void read_layer_norm(rc_reader *reader, rc_value map, rc_op_spec *op) {
    rc_read_map(reader, map, RC_WORDS("op", "weight", "bias", "residual", "eps"));
    op->arrays[RC_ARRAY_WEIGHT] = read_array(reader, rc_read_key(reader, map, "weight"));
    op->arrays[RC_ARRAY_BIAS] = read_array(reader, rc_read_key(reader, map, "bias"));
    op->arrays[RC_ARRAY_OTHER] = read_array(reader, rc_read_key(reader, map, "residual"));
    op->number =
        (float)rc_read_number(reader, rc_read_key(reader, map, "eps"), 0, 1e30, default_eps);
}

static void read_linear(rc_reader *reader, rc_value map, rc_op_spec *op) {
    rc_read_map(reader, map, RC_WORDS("op", "weight", "bias", "activation"));
    op->arrays[RC_ARRAY_WEIGHT] = read_array(reader, rc_read_required(reader, map, "weight"));
    op->arrays[RC_ARRAY_BIAS] = read_array(reader, rc_read_key(reader, map, "bias"));
    op->activation = rc_read_choice(reader, rc_read_key(reader, map, "activation"),
                                    rc_activation_names, RC_ACTIVATION_NONE);
}

static void read_attention(rc_reader *reader, rc_value map, rc_op_spec *op) {
    rc_read_map(reader, map, RC_WORDS("op", "heads"));
    op->heads = (int32_t)rc_read_integer(reader, rc_read_key(reader, map, "heads"), 1, 1 << 16, 1);
}

static rc_op_spec read_op(rc_reader *reader, rc_value map) {
    const char *names[RC_OP_COUNT + 1] = {0};
    for (rc_op op = 0; op < RC_OP_COUNT; op++)
        names[op] = rc_op_name(op);
    if (!rc_value_is_map(map))
        rc_reader_fail(reader, map, "each of the ops must be a mapping, such as {op: softmax}");
    rc_op_spec op = {.line = map.line};
    op.op = rc_read_choice(reader, rc_read_required(reader, map, "op"), names, 0);
    if (op.op == RC_OP_RELU_SCALE)
        read_relu_scale(reader, map, &op);
    else if (op.op == RC_OP_LAYER_NORM)
        read_layer_norm(reader, map, &op);
    else if (op.op == RC_OP_LINEAR)
        read_linear(reader, map, &op);
    else if (op.op == RC_OP_ATTENTION)
        read_attention(reader, map, &op);
    else
        rc_read_map(reader, map, RC_WORDS("op"));
    return op;
}

rc_ops_spec rc_read_ops(rc_reader *reader, rc_value list, int32_t steps) {
    size_t count = rc_read_list_up_to(reader, list, RC_MAX_OPS);
    rc_op_spec *ops = rc_reader_array(reader, count, sizeof *ops);
    for (size_t i = 0; ops && i < count; i++) {
        rc_value map = rc_read_item(reader, list, i);
        ops[i] = read_op(reader, map);
        if (ops[i].op == RC_OP_ATTENTION && steps > RC_MAX_ATTENTION_STEPS)
            rc_reader_fail(reader, map, "attention takes at most %d steps", RC_MAX_ATTENTION_STEPS);
    }
    return (rc_ops_spec){ops, (int32_t)count};
}

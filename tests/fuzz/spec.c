/* The spec, and what is worked out from it for imagined streams. A refusal names a line that the
 * text has. Otherwise the kernels' programs write each column once, from columns that exist, and
 * the tensors lie apart inside their slot. */
#include "daemon/engine/schema/schema.h"
#include "daemon/spec/parser/parse.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/imagined.h"

#include <string.h>

static void check_refusal(const rc_error *error, size_t size) {
    static const char start[] = "s.yaml, line ";
    HOLD(error->status == RC_ERROR_SPEC && strncmp(error->message, start, strlen(start)) == 0);
    long line = strtol(error->message + strlen(start), NULL, 10);
    HOLD(line >= 1 && (size_t)line <= size + 1);
}

static void check_source(const rc_program *program, int32_t first_part, rc_source source) {
    HOLD(source.part >= 0 && first_part + source.part < program->part_count && source.column >= 0);
    HOLD(source.column + rc_kind_columns(source.kind) <=
         program->part_columns[first_part + source.part]);
}

static void check_plan(const rc_transform_plan *plan) {
    const rc_program *program = &plan->program;
    bool *written = calloc((size_t)program->columns, sizeof *written);
    int32_t count = 0;
    for (const rc_column_op *op = program->ops; op < program->ops + program->op_count; op++) {
        check_source(program, 0, op->own);
        if (op->relative)
            check_source(program, plan->output->from_count, op->base);
        for (int i = 0; i < rc_column_op_columns(program, op); i++, count++) {
            HOLD(written && !written[op->column + i]);
            written[op->column + i] = true;
        }
    }
    free(written);
    HOLD(count == program->columns && count <= rc_row_last_axis(&plan->row));
}

static void check_schema(const rc_schema *schema, uint32_t batch_size) {
    uint64_t end = 0;
    for (const rc_wire_tensor *t = schema->tensors; t < schema->tensors + schema->tensor_count;
         t++) {
        uint64_t bytes = rc_tensor_sample_bytes(t);
        HOLD(t->rank <= RC_MAX_RANK && t->offset >= end && bytes > 0 &&
             bytes <= RC_MAX_BATCH_BYTES);
        end = t->offset + bytes * batch_size;
        for (const rc_wire_tensor *other = schema->tensors; other < t; other++)
            HOLD(strcmp(other->name, t->name) != 0);
    }
    HOLD(end <= schema->slot_bytes && schema->slot_bytes <= RC_MAX_BATCH_BYTES);
}

/* No made-up path may reach the file system. */
static bool names_weights(const rc_spec *spec) {
    for (const rc_output_spec *o = spec->outputs; o < spec->outputs + spec->output_count; o++)
        for (int32_t i = 0; i < o->ops.count * RC_ARRAY_COUNT; i++)
            if (o->ops.list[i / RC_ARRAY_COUNT].arrays[i % RC_ARRAY_COUNT].file)
                return true;
    return false;
}

static bool work_out(const rc_spec *spec, rc_index *index, rc_error *error) {
    enum { BATCH_SIZE = 7 };
    rc_transform_plans plans;
    rc_schema schema;
    if (!rc_transform_plans_open(spec, index, &index->arena, &plans, error))
        return false;
    for (int32_t output = 0; output < spec->output_count; output++)
        for (int32_t item = 0; plans.outputs[output] && item < spec->item_count; item++)
            check_plan(&plans.outputs[output][item]);
    if (names_weights(spec))
        return true;
    if (!rc_schema_build(&plans, &(rc_diagnostics){.arena = &index->arena}, NULL, BATCH_SIZE,
                         &index->arena, &schema, error))
        return false;
    check_schema(&schema, BATCH_SIZE);
    return true;
}

bool fuzz_one(const uint8_t *data, size_t size) {
    rc_spec spec;
    rc_error error = {0};
    bool accepted = rc_spec_parse(data, size, "s.yaml", "/", &spec, &error);
    if (accepted) {
        rc_index index = imagine_index(&spec);
        accepted = work_out(&spec, &index, &error);
        rc_index_free(&index);
        rc_spec_free(&spec);
    }
    if (!accepted)
        check_refusal(&error, size);
    return accepted;
}

#include "daemon/engine/schema/schema.h"

#include "daemon/base/text.h"
#include "daemon/engine/schema/dtypes.h"

#include <string.h>

enum { TENSOR_ALIGNMENT = 256 };

typedef struct schema_draft {
    const rc_spec *spec;
    const rc_transform_plans *plans;
    rc_diagnostics *diagnostics;
    rc_store *store;
    uint32_t batch_size;
    rc_schema *schema;
    rc_part *parts;
    rc_program *programs;
    int32_t *part_streams, *steps;
} schema_draft;

static const char *stream_name(const schema_draft *b, int32_t stream) {
    return b->spec->items[0].streams[stream].name;
}

/* Every episode of an item has the same shapes, though not always the same types. */
static const rc_row_type *row_of(const rc_episode *example, int32_t stream) {
    return &example->streams[stream].view.row;
}

static void add_axis(rc_wire_tensor *tensor, int64_t length) {
    tensor->shape[tensor->rank++] = (uint64_t)length;
}

/* Fills the output's parts, and adds the axes of its row to `tensor`. */
static bool join_rows(schema_draft *b, const rc_output_spec *spec, const rc_episode *example,
                      rc_output *output, rc_wire_tensor *tensor, rc_error *error) {
    const rc_row_type *first = row_of(example, spec->from[0]);
    bool stack = spec->from_list && rc_row_is_image(first);
    int shared_axes = stack || !spec->from_list ? first->rank : first->rank - (first->rank > 0);
    int64_t width = 0, run = 0;
    for (int32_t i = 0; i < spec->from_count; i++) {
        const rc_row_type *row = row_of(example, spec->from[i]);
        bool same_rank = row->rank == first->rank || (row->rank <= 1 && first->rank <= 1);
        if (!same_rank || rc_row_is_image(row) != rc_row_is_image(first) ||
            memcmp(row->shape, first->shape, shared_axes * sizeof *row->shape) != 0)
            return rc_spec_fail(
                b->spec, spec->line, error,
                "'%s' cannot join '%s', with %s of %s, and '%s', with %s of %s", spec->name,
                stream_name(b, spec->from[0]), rc_row_is_image(first) ? "images" : "rows",
                rc_shape_text(first->shape, first->rank).text, stream_name(b, spec->from[i]),
                rc_row_is_image(row) ? "images" : "rows",
                rc_shape_text(row->shape, row->rank).text);
        int64_t own_run = row->rank > shared_axes ? row->shape[shared_axes] : row->elements;
        b->parts[output->first_part + i] =
            (rc_part){(int32_t)row->elements, (int32_t)own_run, (int32_t)run};
        width += row->elements;
        run += own_run;
        if (width > INT32_MAX)
            return rc_spec_fail(b->spec, spec->line, error, "a row of '%s' has over 2^31 elements",
                                spec->name);
    }
    output->width = (int32_t)width;
    output->run = (int32_t)run;
    if (stack)
        add_axis(tensor, spec->from_count);
    for (int axis = 0; axis < shared_axes; axis++)
        add_axis(tensor, first->shape[axis]);
    if (spec->from_list && !stack)
        add_axis(tensor, run);
    return true;
}

/* The same for a staged output. */
static void take_plan(schema_draft *b, const rc_transform_plan *plan, rc_output *output,
                      rc_wire_tensor *tensor) {
    b->programs[output->first_program + plan->example->item] = plan->program;
    output->width = (int32_t)plan->row.elements;
    output->run = (int32_t)rc_row_last_axis(&plan->row);
    for (int axis = 0; axis < plan->tensor_row.rank; axis++)
        add_axis(tensor, plan->tensor_row.shape[axis]);
}

static rc_short_text row_text(const rc_wire_tensor *tensor, int first_axis) {
    return rc_shape_text((const int64_t *)tensor->shape + first_axis, tensor->rank - first_axis);
}

/* Adds the axes of the output's row to `tensor`. Every item must give the same. */
static bool shape_rows(schema_draft *b, const rc_output_spec *spec, rc_output *output,
                       rc_wire_tensor *tensor, rc_error *error) {
    const rc_wire_tensor rowless = *tensor;
    const rc_transform_plan *plans = b->plans->outputs[spec - b->spec->outputs];
    for (int32_t item = 0, first = -1; item < b->spec->item_count; item++) {
        rc_wire_tensor own = rowless;
        if (!b->plans->examples[item])
            continue;
        if (output->staged)
            take_plan(b, &plans[item], output, &own);
        else if (!join_rows(b, spec, b->plans->examples[item], output, &own, error))
            return false;
        if (first < 0) {
            first = item;
            *tensor = own;
        } else if (own.rank != tensor->rank ||
                   memcmp(own.shape, tensor->shape, own.rank * sizeof *own.shape) != 0) {
            return rc_spec_fail(b->spec, spec->line, error,
                                "'%s' has rows of shape %s in %s, but of shape %s in %s%s",
                                spec->name, row_text(tensor, rowless.rank).text,
                                b->spec->items[first].path, row_text(&own, rowless.rank).text,
                                b->spec->items[item].path,
                                output->staged ? "; pad_to gives rows one width" : "");
        }
    }
    return true;
}

/* Returns the offset of room for `bytes` of each sample. An overflow shows as a slot that is too
 * large. */
static int64_t reserve(schema_draft *b, uint64_t bytes) {
    rc_schema *schema = b->schema;
    size_t offset = schema->slot_bytes;
    bytes = (bytes > RC_MAX_BATCH_BYTES ? RC_MAX_BATCH_BYTES + 1 : bytes * b->batch_size) +
            TENSOR_ALIGNMENT - 1;
    if (schema->slot_bytes <= RC_MAX_BATCH_BYTES)
        schema->slot_bytes += bytes - bytes % TENSOR_ALIGNMENT;
    return (int64_t)offset;
}

/* Returns the tensor's offset. */
static int64_t place_in(schema_draft *b, rc_wire_tensor tensor, uint64_t room) {
    tensor.offset = (uint64_t)reserve(b, room);
    b->schema->tensors[b->schema->tensor_count++] = tensor;
    return (int64_t)tensor.offset;
}

static int64_t place(schema_draft *b, rc_wire_tensor tensor) {
    return place_in(b, tensor, rc_tensor_sample_bytes(&tensor));
}

/* The output's tensor, so far without the axes of its row. */
static rc_wire_tensor window_of(const rc_output_spec *spec, const char *name, rc_dtype dtype) {
    rc_wire_tensor tensor = {.name = name, .dtype = dtype};
    if (spec->has_steps)
        add_axis(&tensor, spec->step_count);
    return tensor;
}

static int64_t place_mask(schema_draft *b, const rc_output_spec *spec) {
    return spec->mask_name ? place(b, window_of(spec, spec->mask_name, RC_BOOL)) : -1;
}

static bool add_images(schema_draft *b, const rc_output_spec *spec, rc_error *error) {
    rc_image_output *output;
    if (!rc_image_outputs_add(&b->schema->cameras, b->plans, spec, &output, error))
        return false;
    rc_wire_tensor tensor = window_of(spec, spec->name, output->dtype);
    if (spec->from_list)
        add_axis(&tensor, spec->from_count);
    if (spec->image.stages.chw)
        add_axis(&tensor, output->shape.channels);
    add_axis(&tensor, output->shape.height);
    add_axis(&tensor, output->shape.width);
    if (!spec->image.stages.chw)
        add_axis(&tensor, output->shape.channels);
    output->offset = place(b, tensor);
    output->mask_offset = place_mask(b, spec);
    return true;
}

static bool add_output(schema_draft *b, const rc_output_spec *spec, rc_output *output,
                       rc_error *error) {
    rc_recipe *recipe = &b->schema->recipe;
    rc_dtype dtype;
    if (!rc_output_dtype(b->plans, spec, b->store, b->diagnostics, &dtype, error))
        return false;
    *output = (rc_output){.hz = spec->hz,
                          .first_step = recipe->step_count,
                          .step_count = spec->step_count,
                          .first_part = recipe->part_count,
                          .part_count = spec->from_count,
                          .base_count = spec->stages.base_count,
                          .first_program = recipe->program_count,
                          .dtype = (uint8_t)dtype,
                          .pad_zero = spec->pad_zero,
                          .has_delta = rc_stages_have_delta(&spec->stages),
                          .has_spans = b->plans->has_spans[spec - b->spec->outputs],
                          .staged = b->plans->staged[spec - b->spec->outputs]};
    recipe->program_count += output->staged ? b->spec->item_count : 0;
    memcpy(b->steps + recipe->step_count, spec->steps, spec->step_count * sizeof *spec->steps);
    recipe->step_count += spec->step_count;
    for (int32_t part = 0; part < rc_output_part_count(spec); part++)
        b->part_streams[recipe->part_count++] = rc_output_stream(spec, part);

    rc_wire_tensor tensor = window_of(spec, spec->name, dtype);
    rc_op_chain *chain = &b->schema->chains[output - recipe->outputs];
    if (!shape_rows(b, spec, output, &tensor, error) ||
        !rc_op_chain_plan(b->plans, spec, b->store, &tensor, chain, error))
        return false;
    output->offset = chain->offset = place_in(b, tensor, chain->room);
    output->mask_offset = chain->mask_offset = chain->needs_mask && !spec->mask_name
                                                   ? reserve(b, (uint64_t)spec->step_count)
                                                   : place_mask(b, spec);
    return true;
}

static void add_indexes(schema_draft *b) {
    bool in_seconds = true;
    for (int32_t e = 0; e < b->plans->index->episode_count; e++)
        in_seconds &= b->plans->index->episodes[e].in_seconds;
    rc_recipe *recipe = &b->schema->recipe;
    recipe->episode_index_offset =
        place(b, (rc_wire_tensor){.name = "episode_index", .dtype = RC_INT64});
    recipe->frame_index_offset =
        place(b, (rc_wire_tensor){.name = "frame_index", .dtype = RC_INT64});
    recipe->timestamp_offset =
        in_seconds ? place(b, (rc_wire_tensor){.name = "timestamp", .dtype = RC_FLOAT64}) : -1;
}

static bool check_size(const schema_draft *b, const rc_output_spec *last, rc_error *error) {
    return b->schema->slot_bytes <= RC_MAX_BATCH_BYTES ||
           rc_spec_fail(b->spec, last->line, error,
                        "with '%s', a batch of %u would be larger than %s", last->name,
                        b->batch_size, rc_size_text(RC_MAX_BATCH_BYTES).text);
}

bool rc_schema_build(const rc_transform_plans *plans, rc_diagnostics *diagnostics, rc_store *store,
                     uint32_t batch_size, rc_arena *arena, rc_schema *schema, rc_error *error) {
    const rc_spec *spec = plans->spec;
    size_t count = (size_t)spec->output_count, parts = 0, steps = 0, programs = 0;
    for (size_t i = 0; i < count; i++) {
        parts += (size_t)rc_output_part_count(&spec->outputs[i]);
        programs += plans->staged[i] ? (size_t)spec->item_count : 0;
        steps += (size_t)spec->outputs[i].step_count;
    }
    rc_output *outputs = rc_arena_array(arena, count, sizeof *outputs);
    schema_draft b = {.spec = spec,
                      .plans = plans,
                      .diagnostics = diagnostics,
                      .store = store,
                      .batch_size = batch_size,
                      .schema = schema,
                      .parts = rc_arena_array(arena, parts, sizeof *b.parts),
                      .programs = rc_arena_array(arena, programs, sizeof *b.programs),
                      .part_streams = rc_arena_array(arena, parts, sizeof *b.part_streams),
                      .steps = rc_arena_array(arena, steps, sizeof *b.steps)};
    *schema = (rc_schema){
        .recipe = {outputs, b.parts, b.steps, .programs = b.programs},
        .chains = rc_arena_array(arena, count, sizeof *schema->chains),
        .part_streams = b.part_streams,
        .tensors = rc_arena_array(arena, 2 * count + 3, sizeof *schema->tensors),
    };
    if (!outputs || !b.parts || !b.programs || !b.part_streams || !b.steps || !schema->tensors ||
        !schema->chains)
        return rc_fail_memory(error);
    if (!rc_image_outputs_check_streams(plans, error) || !rc_op_chain_check_streams(plans, error))
        return false;
    for (const rc_output_spec *output = spec->outputs; output < spec->outputs + count; output++) {
        bool added = rc_image_outputs_take(plans, output)
                         ? add_images(&b, output, error)
                         : add_output(&b, output, &outputs[schema->recipe.output_count++], error);
        if (!added || !check_size(&b, output, error))
            return false;
    }
    add_indexes(&b);
    return check_size(&b, &spec->outputs[count - 1], error);
}

#include "daemon/engine/ops/chain.h"

#include "daemon/base/text.h"

#include <string.h>

typedef struct planning {
    const rc_spec *spec;
    const rc_output_spec *output;
    rc_store *store;
    rc_arena *arena;
    int64_t *shape; /* of a sample, as it reaches the op in hand */
    int rank;
} planning;

static bool find_array(const planning *p, const rc_array_spec *spec, const rc_view **found,
                       rc_error *error) {
    rc_source_spec *source = rc_arena_array(p->arena, 1, sizeof *source);
    rc_view *view = rc_arena_array(p->arena, 1, sizeof *view);
    if (!source || !view)
        return rc_fail_memory(error);
    *source = (rc_source_spec){.path = spec->path, .constant = RC_CONSTANT_WHOLE};
    *found = view;
    rc_input input = {.store = p->store, .arena = p->arena};
    rc_file_list files;
    if (!rc_files_find(p->spec->base_dir, p->spec->home, spec->file, p->arena, &files, error))
        return false;
    if (!files.named)
        return rc_fail(error, RC_ERROR_SPEC, "%s must be one file, not a folder or a glob",
                       spec->file);
    return rc_file_stat(files.paths.names[0], p->arena, &input.file, error) &&
           rc_view_open(&input, &RC_WHOLE_FILE, source, view, error) &&
           (!view->codec ||
            rc_array_fail(&view->array, error, "holds a %s, not numbers", view->codec->name));
}

static bool find_arrays(const planning *p, rc_op_link *link, rc_error *error) {
    for (int i = 0; i < RC_ARRAY_COUNT; i++) {
        const rc_array_spec *spec = &link->spec->arrays[i];
        if (spec->file && !find_array(p, spec, &link->arrays[i], error)) {
            rc_error_prefix(error, "%s, line %d", p->spec->name, spec->line);
            return false;
        }
    }
    return true;
}

/* `array` is the one at fault, or RC_ARRAY_COUNT. */
static bool refuse(const planning *p, const rc_op_link *link, rc_op_array array, const char *wanted,
                   rc_error *error) {
    rc_short_text sample = rc_shape_text(p->shape, p->rank);
    if (array == RC_ARRAY_COUNT)
        return rc_spec_fail(p->spec, link->spec->line, error,
                            "%s takes %s, but '%s' reaches it with samples of shape %s",
                            link->op->name, wanted, p->output->name, sample.text);
    const rc_array_spec *spec = &link->spec->arrays[array];
    const rc_view *view = link->arrays[array];
    return rc_spec_fail(p->spec, spec->line, error,
                        "%s: %s has the shape %s, but the %s of %s must %s; '%s' reaches it with "
                        "samples of shape %s",
                        view->array.file->path, view->array.path,
                        rc_shape_text(view->row.shape, view->row.rank).text, spec->key,
                        link->op->name, wanted, p->output->name, sample.text);
}

static bool fit_link(const planning *p, rc_op_link *link, rc_error *error) {
    rc_op_shapes shapes = {.sample = {p->shape, p->rank},
                           .has_steps = p->output->has_steps,
                           .heads = link->spec->heads};
    for (int i = 0; i < RC_ARRAY_COUNT; i++)
        if (link->arrays[i])
            shapes.arrays[i] = (rc_op_shape){link->arrays[i]->row.shape, link->arrays[i]->row.rank};
    const char *wanted = rc_op_fit(link->op, &shapes);
    link->width_in = shapes.width_in;
    link->width_out = shapes.width_out;
    return !wanted || refuse(p, link, shapes.at_fault, wanted, error);
}

static bool plan_link(planning *p, rc_op_link *link, rc_error *error) {
    if (!find_arrays(p, link, error) || !fit_link(p, link, error))
        return false;
    memcpy(link->shape, p->shape, p->rank * sizeof *p->shape);
    link->rank = p->rank;
    int64_t elements = 1;
    for (int axis = 0; axis < p->rank; axis++)
        elements *= p->shape[axis];
    link->rows = elements / link->width_in;
    if (link->width_out > INT32_MAX / link->rows)
        return rc_spec_fail(p->spec, link->spec->line, error,
                            "a sample of '%s' would have over 2^31 elements", p->output->name);
    if (link->width_out != link->width_in)
        p->shape[p->rank - 1] = link->width_out;
    return true;
}

bool rc_op_chain_check_streams(const rc_transform_plans *plans, rc_error *error) {
    const rc_spec *spec = plans->spec;
    for (int32_t i = 0; i < spec->output_count; i++) {
        const rc_output_spec *output = &spec->outputs[i];
        if (output->ops.count > 0 && !rc_transform_plans_is_numeric(plans, i))
            return rc_spec_fail(spec, output->line, error,
                                "'%s' holds images, and ops are for numbers", output->name);
    }
    return true;
}

bool rc_op_chain_plan(const rc_transform_plans *plans, const rc_output_spec *output,
                      rc_store *store, rc_wire_tensor *tensor, rc_op_chain *chain,
                      rc_error *error) {
    rc_op_link *links = rc_arena_array(plans->arena, (size_t)output->ops.count, sizeof *links);
    if (!links)
        return rc_fail_memory(error);
    *chain = (rc_op_chain){.links = links,
                           .count = output->ops.count,
                           .dtype = tensor->dtype,
                           .room = rc_tensor_sample_bytes(tensor)};
    planning p = {plans->spec, output, store, plans->arena, (int64_t *)tensor->shape, tensor->rank};
    for (int32_t i = 0; i < chain->count; i++) {
        links[i].spec = &output->ops.list[i];
        links[i].op = rc_op_at(links[i].spec->op);
        chain->needs_mask |= links[i].op->attends;
        if (!plan_link(&p, &links[i], error))
            return false;
    }
    if (rc_tensor_sample_bytes(tensor) > chain->room)
        chain->room = rc_tensor_sample_bytes(tensor);
    return true;
}

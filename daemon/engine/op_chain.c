#include "daemon/engine/op_chain.h"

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

static bool refuse(const planning *p, const rc_op_link *link, const char *wanted, rc_error *error) {
    return rc_spec_fail(p->spec, link->spec->line, error,
                        "%s takes %s, but '%s' reaches it with samples of shape %s",
                        rc_op_name(link->spec->op), wanted, p->output->name,
                        rc_shape_text(p->shape, p->rank).text);
}

static bool refuse_array(const planning *p, const rc_op_link *link, rc_op_array which,
                         const char *wanted, rc_error *error) {
    const rc_array_spec *spec = &link->spec->arrays[which];
    const rc_view *view = link->arrays[which];
    return rc_spec_fail(p->spec, spec->line, error,
                        "%s: %s has the shape %s, but the %s of %s must %s; '%s' reaches it with "
                        "samples of shape %s",
                        view->array.file->path, view->array.path,
                        rc_shape_text(view->row.shape, view->row.rank).text, spec->key,
                        rc_op_name(link->spec->op), wanted, p->output->name,
                        rc_shape_text(p->shape, p->rank).text);
}

static bool find_array(const planning *p, const rc_array_spec *spec, const rc_view **found,
                       rc_error *error) {
    rc_source_spec *source = rc_arena_array(p->arena, 1, sizeof *source);
    rc_view *view = rc_arena_array(p->arena, 1, sizeof *view);
    if (!source || !view)
        return rc_fail_memory(error);
    *source = (rc_source_spec){.path = spec->path, .constant = RC_CONSTANT_WHOLE};
    *found = view;
    rc_tree tree = {.store = p->store, .arena = p->arena};
    rc_file_list files;
    if (!rc_files_find(p->spec->base_dir, spec->file, p->arena, &files, error))
        return false;
    if (!files.named)
        return rc_fail(error, RC_ERROR_SPEC, "%s must be one file, not a folder or a glob",
                       spec->file);
    return rc_file_stat(files.paths.names[0], p->arena, &tree.file, error) &&
           rc_view_open(&tree, &RC_WHOLE_FILE, source, view, error) &&
           (!view->is_jpeg || rc_array_fail(&view->array, error, "holds a JPEG, not numbers"));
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

/* Whether the axes of `row` from `first` on are the last ones of a sample. */
static bool ends_sample(const planning *p, const rc_row_type *row, int first) {
    int axes = row->rank - first;
    return axes <= p->rank &&
           memcmp(row->shape + first, p->shape + p->rank - axes, axes * sizeof *p->shape) == 0;
}

/* The kernels repeat a `scale` or a `residual`, which may be one number, over the leading axes. */
static bool check_other(const planning *p, const rc_op_link *link, rc_error *error) {
    const rc_view *other = link->arrays[RC_ARRAY_OTHER];
    int first = 0;
    while (other && first < other->row.rank && other->row.shape[first] == 1)
        first++;
    return !other || ends_sample(p, &other->row, first) ||
           refuse_array(p, link, RC_ARRAY_OTHER, "have the last axes of a sample", error);
}

static bool plan_layer_norm(const planning *p, rc_op_link *link, rc_error *error) {
    const rc_view *first = NULL;
    for (rc_op_array which = RC_ARRAY_WEIGHT; which <= RC_ARRAY_BIAS; which++) {
        const rc_view *view = link->arrays[which];
        if (!view)
            continue;
        if (view->row.rank == 0 || !ends_sample(p, &view->row, 0))
            return refuse_array(p, link, which, "have the last axes of a sample", error);
        if (first && !rc_row_same_shape(&first->row, &view->row))
            return refuse_array(p, link, which, "have the shape of the weight", error);
        first = view;
        link->width_out = link->width_in = view->row.elements;
    }
    return true;
}

static bool plan_linear(const planning *p, rc_op_link *link, rc_error *error) {
    const rc_view *weight = link->arrays[RC_ARRAY_WEIGHT], *bias = link->arrays[RC_ARRAY_BIAS];
    if (weight->row.rank != 2 || weight->row.shape[1] != link->width_in)
        return refuse_array(p, link, RC_ARRAY_WEIGHT, "be [out, in], where in is the last axis",
                            error);
    link->width_out = weight->row.shape[0];
    return !bias || (bias->row.rank == 1 && bias->row.elements == link->width_out) ||
           refuse_array(p, link, RC_ARRAY_BIAS, "have a number for each row of the weight", error);
}

static bool plan_widths(const planning *p, rc_op_link *link, rc_error *error) {
    rc_op op = link->spec->op;
    if (p->rank == 0 && op != RC_OP_RELU_SCALE) /* it would mix the samples of a batch */
        return refuse(p, link, "samples with at least one axis", error);
    link->width_out = link->width_in = p->rank ? p->shape[p->rank - 1] : 1;
    switch (op) {
    case RC_OP_SILU_MUL:
        link->width_out /= 2;
        return link->width_in % 2 == 0 || refuse(p, link, "a last axis of even length", error);
    case RC_OP_LAYER_NORM:
        return plan_layer_norm(p, link, error);
    case RC_OP_LINEAR:
        return plan_linear(p, link, error);
    case RC_OP_ATTENTION:
        link->width_out /= 3;
        if (!p->output->has_steps || p->rank != 2)
            return refuse(p, link, "an output with steps, each of them one row of numbers", error);
        return link->width_in % (3 * (int64_t)link->spec->heads) == 0 ||
               refuse(p, link, "a last axis that is a multiple of 3 times `heads`", error);
    default:
        return true;
    }
}

static bool plan_link(planning *p, rc_op_link *link, rc_error *error) {
    if (!find_arrays(p, link, error) || !plan_widths(p, link, error) ||
        !check_other(p, link, error))
        return false;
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

bool rc_op_chain_check_streams(const rc_designs *designs, rc_error *error) {
    const rc_spec *spec = designs->spec;
    for (int32_t i = 0; i < spec->output_count; i++) {
        const rc_output_spec *output = &spec->outputs[i];
        if (output->ops.count > 0 && !rc_designs_is_numeric(designs, i))
            return rc_spec_fail(spec, output->line, error,
                                "'%s' holds images, and ops are for numbers", output->name);
    }
    return true;
}

bool rc_op_chain_plan(const rc_designs *designs, const rc_output_spec *output, rc_store *store,
                      rc_wire_tensor *tensor, rc_op_chain *chain, rc_error *error) {
    rc_op_link *links = rc_arena_array(designs->arena, (size_t)output->ops.count, sizeof *links);
    if (!links)
        return rc_fail_memory(error);
    *chain = (rc_op_chain){.links = links,
                           .count = output->ops.count,
                           .dtype = tensor->dtype,
                           .room = rc_tensor_sample_bytes(tensor)};
    planning p = {designs->spec, output, store, designs->arena, (int64_t *)tensor->shape,
                  tensor->rank};
    for (int32_t i = 0; i < chain->count; i++) {
        links[i].spec = &output->ops.list[i];
        chain->needs_mask |= links[i].spec->op == RC_OP_ATTENTION;
        if (!plan_link(&p, &links[i], error))
            return false;
    }
    if (rc_tensor_sample_bytes(tensor) > chain->room)
        chain->room = rc_tensor_sample_bytes(tensor);
    return true;
}

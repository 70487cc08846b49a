#include "daemon/engine/dtypes.h"

static bool choose_dtype_for_ops(const rc_designs *designs, const rc_output_spec *output,
                                 rc_dtype *dtype, rc_error *error) {
    *dtype = output->dtype >= 0 ? (rc_dtype)output->dtype : RC_FLOAT32;
    return (rc_dtype_is_float(*dtype) && *dtype != RC_FLOAT64) ||
           rc_spec_fail(designs->spec, output->line, error,
                        "'%s' would be %s, but its ops take float32, float16 or bfloat16",
                        output->name, rc_dtype_name(*dtype));
}

/* A type that is no float can only be copied, so nothing is ever rounded or wrapped into one. */
static bool choose_dtype(const rc_designs *designs, const rc_output_spec *output, rc_dtype *dtype,
                         rc_error *error) {
    *dtype = output->dtype >= 0
                 ? (rc_dtype)output->dtype
                 : designs->index->episodes[0].streams[output->from[0]].view.row.dtype;
    if (output->ops.count > 0)
        return choose_dtype_for_ops(designs, output, dtype, error);
    if (output->dtype >= 0 && rc_dtype_is_float(*dtype))
        return true;
    const char *stage = rc_stages_computing(&output->stages);
    if (stage) {
        *dtype = RC_FLOAT32;
        return output->dtype < 0 ||
               rc_spec_fail(designs->spec, output->line, error,
                            "'%s' would be uint8, which cannot hold the result of %s; give it a "
                            "float dtype",
                            output->name, stage);
    }
    const rc_stream *different = NULL, *linear = NULL;
    bool any_float = false;
    for (int32_t e = 0; e < designs->index->episode_count; e++) {
        for (int32_t i = 0; i < output->from_count; i++) {
            const rc_stream *stream = &designs->index->episodes[e].streams[output->from[i]];
            rc_dtype stored = stream->view.row.dtype;
            any_float |= rc_dtype_is_float(stored);
            if (stored != *dtype && !(stored == RC_BOOL && *dtype == RC_UINT8))
                different = stream;
            if (stream->interp == RC_INTERP_LINEAR)
                linear = stream;
        }
    }
    if (output->dtype < 0 && any_float) {
        *dtype = RC_FLOAT32;
        return true;
    }
    if (different)
        return rc_spec_fail(designs->spec, output->line, error,
                            "'%s' would be %s, but %s: %s is %s; give it a float dtype",
                            output->name, rc_dtype_name(*dtype), different->view.array.file->path,
                            different->view.array.path, rc_dtype_name(different->view.row.dtype));
    if (linear)
        return rc_spec_fail(designs->spec, output->line, error,
                            "'%s' would be %s, which cannot hold the linear interpolation of %s; "
                            "give it a float dtype",
                            output->name, rc_dtype_name(*dtype), linear->view.array.path);
    return true;
}

/* Whether some column of the part reaches the output, or its ops, with the value that is stored. */
static bool passes_unchanged(const rc_design *design, int32_t part) {
    for (int32_t i = 0; i < design->form.cell_count; i++) {
        const rc_cell *cell = &design->form.cells[i];
        if (cell->own.part == part && !cell->computed &&
            !(design->normalize && design->normalize[cell->column]))
            return true;
    }
    return false;
}

static bool is_rounded(const rc_designs *designs, const rc_output_spec *output,
                       const rc_episode *episode, int32_t part) {
    const rc_design *built = designs->outputs[output - designs->spec->outputs];
    return part < output->from_count && (!built || passes_unchanged(&built[episode->item], part));
}

static bool warn_of_integers(const rc_designs *designs, const rc_output_spec *output,
                             rc_dtype dtype, rc_index *index, rc_error *error) {
    const char *rounded = NULL, *related = NULL;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        for (int32_t part = 0; part < rc_output_part_count(output); part++) {
            const rc_view *view = &e->streams[rc_output_stream(output, part)].view;
            size_t bytes = rc_dtype_is_float(view->row.dtype) ? 0 : rc_dtype_size(view->row.dtype);
            if (bytes == 8 && output->stages.relative_count)
                related = view->array.path;
            if (bytes >= 4 && output->dtype < 0 && dtype == RC_FLOAT32 &&
                is_rounded(designs, output, e, part))
                rounded = view->array.path;
        }
    }
    return (!rounded ||
            rc_index_warn(index, error,
                          "'%s' is float32, which holds the integers of %s exactly only up to "
                          "2^24; give it a dtype to say what you want",
                          output->name, rounded)) &&
           (!related ||
            rc_index_warn(
                index, error,
                "'%s' is made relative in float64, which holds the integers of %s exactly "
                "only up to 2^53; larger ones, such as epoch nanoseconds, lose digits",
                output->name, related));
}

bool rc_output_dtype(const rc_designs *designs, const rc_output_spec *output, rc_index *warned,
                     rc_dtype *dtype, rc_error *error) {
    return choose_dtype(designs, output, dtype, error) &&
           warn_of_integers(designs, output, *dtype, warned, error);
}

#include "daemon/engine/schema/dtypes.h"

#include "daemon/engine/schema/precision.h"

#include <sys/param.h>

static bool choose_dtype_for_ops(const rc_transform_plans *designs, const rc_output_spec *output,
                                 rc_dtype *dtype, rc_error *error) {
    *dtype = output->dtype >= 0 ? (rc_dtype)output->dtype : RC_FLOAT32;
    return (rc_dtype_is_float(*dtype) && *dtype != RC_FLOAT64) ||
           rc_spec_fail(designs->spec, output->line, error,
                        "'%s' would be %s, but its ops take float32, float16 or bfloat16",
                        output->name, rc_dtype_name(*dtype));
}

/* A type that is no float can only be copied, so nothing is ever rounded or wrapped into one. */
static bool choose_dtype(const rc_transform_plans *designs, const rc_output_spec *output,
                         rc_dtype *dtype, rc_error *error) {
    *dtype = output->dtype >= 0
                 ? (rc_dtype)output->dtype
                 : designs->index->episodes[0].streams[output->from[0]].view.row.dtype;
    if (output->ops.count > 0)
        return choose_dtype_for_ops(designs, output, dtype, error);
    if (output->dtype >= 0 && rc_dtype_is_float(*dtype))
        return true;
    const char *stage = rc_stages_computing(&output->stages);
    if (!stage && designs->has_spans[output - designs->spec->outputs])
        stage = "an increment, such as a reward at another rate, or of a mean";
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

/* Whether the cell's stored column `at` reaches the output, or its ops, with its stored value. */
static bool passes_unchanged(const rc_transform_plan *design, const rc_column_op *cell,
                             int32_t at) {
    bool is_position = cell->own.kind == RC_KIND_POSE_MATRIX && at % 4 == 3 && at < 12;
    if (cell->relative || (cell->computed && !is_position))
        return false;
    return !design->normalize || !design->normalize[cell->column + (cell->computed ? at / 4 : at)];
}

static const rc_transform_plan *design_of(const rc_transform_plans *designs,
                                          const rc_output_spec *output, int32_t item) {
    const rc_transform_plan *built = designs->outputs[output - designs->spec->outputs];
    return built ? &built[item] : NULL;
}

enum { ANY_ELEMENT = -1 };

/* `element` counts along the part's row. */
static bool is_rounded(const rc_transform_plan *design, int32_t part, int64_t element) {
    for (int32_t i = 0; design && i < design->form.cell_count; i++) {
        const rc_column_op *cell = &design->form.cells[i];
        int32_t width = design->form.part_columns[part];
        for (int32_t at = 0;
             cell->own.part == part && at < MIN(rc_kind_columns(cell->own.kind), width); at++)
            if ((element == ANY_ELEMENT || element % width == cell->own.column + at) &&
                passes_unchanged(design, cell, at))
                return true;
    }
    return !design;
}

static bool check_part(const rc_transform_plans *designs, const rc_output_spec *output,
                       int32_t item, int32_t part, rc_store *store, rc_error *error) {
    const rc_transform_plan *design = design_of(designs, output, item);
    rc_arena scratch = {0};
    rc_blurs blurs = {0};
    bool ok = !is_rounded(design, part, ANY_ELEMENT) ||
              rc_find_blurs(store, designs->index, designs->examples[item], output->from[part],
                            &scratch, &blurs, error);
    for (const rc_blur *blur = blurs.list; ok && blur < blurs.list + blurs.count; blur++) {
        const rc_array *array = &blur->stream->view.array;
        if (is_rounded(design, part, blur->element))
            ok = rc_spec_fail(
                designs->spec, output->line, error,
                "'%s' would be float32, which cannot hold the steps of %s: %s: at row %d, column "
                "%d goes by %.3Lg to %.17Lg, where float32's steps are %.3Lg; give it `dtype: "
                "float64`, remove the offset with `relative` or `normalize`, or accept the "
                "rounding with `dtype: float32`",
                output->name, array->file->path, array->path,
                array->first_row + rc_timeline_row(&blur->stream->timeline, blur->row),
                (int)(blur->element % rc_row_last_axis(&blur->stream->view.row)), blur->step,
                blur->value, rc_dtype_resolution(RC_FLOAT32, blur->value));
    }
    rc_arena_free(&scratch);
    return ok;
}

static bool check_precision(const rc_transform_plans *designs, const rc_output_spec *output,
                            rc_store *store, rc_error *error) {
    for (int32_t item = 0; item < designs->spec->item_count; item++)
        for (int32_t part = 0; designs->examples[item] && part < output->from_count; part++)
            if (!check_part(designs, output, item, part, store, error))
                return false;
    return true;
}

static bool warn_of_integers(const rc_transform_plans *designs, const rc_output_spec *output,
                             rc_dtype dtype, rc_diagnostics *diagnostics, rc_error *error) {
    const rc_index *index = designs->index;
    const char *rounded = NULL, *related = NULL;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        for (int32_t part = 0; part < rc_output_part_count(output); part++) {
            const rc_view *view = &e->streams[rc_output_stream(output, part)].view;
            size_t bytes = rc_dtype_is_float(view->row.dtype) ? 0 : rc_dtype_size(view->row.dtype);
            if (bytes == 8 && output->stages.relative_count)
                related = view->array.path;
            if (bytes >= 4 && output->dtype < 0 && dtype == RC_FLOAT32 &&
                part < output->from_count &&
                is_rounded(design_of(designs, output, e->item), part, ANY_ELEMENT))
                rounded = view->array.path;
        }
    }
    return (!rounded ||
            rc_warn(diagnostics, error,
                    "'%s' is float32, which holds the integers of %s exactly only up to "
                    "2^24; give it a dtype to say what you want",
                    output->name, rounded)) &&
           (!related ||
            rc_warn(diagnostics, error,
                    "'%s' is made relative in float64, which holds the integers of %s exactly "
                    "only up to 2^53; larger ones, such as epoch nanoseconds, lose digits",
                    output->name, related));
}

bool rc_output_dtype(const rc_transform_plans *designs, const rc_output_spec *output,
                     rc_store *store, rc_diagnostics *diagnostics, rc_dtype *dtype,
                     rc_error *error) {
    return choose_dtype(designs, output, dtype, error) &&
           (output->dtype >= 0 || *dtype != RC_FLOAT32 ||
            check_precision(designs, output, store, error)) &&
           warn_of_integers(designs, output, *dtype, diagnostics, error);
}

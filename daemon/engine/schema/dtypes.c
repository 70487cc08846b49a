#include "daemon/engine/schema/dtypes.h"

#include "daemon/engine/schema/precision.h"

#include <sys/param.h>

static bool choose_dtype_for_ops(const rc_transform_plans *plans, const rc_output_spec *output,
                                 rc_dtype *dtype, rc_error *error) {
    *dtype = output->dtype >= 0 ? (rc_dtype)output->dtype : RC_FLOAT32;
    return (rc_dtype_is_float(*dtype) && *dtype != RC_FLOAT64) ||
           rc_spec_fail(plans->spec, output->line, error,
                        "'%s' would be %s, but its ops take float32, float16 or bfloat16",
                        output->name, rc_dtype_name(*dtype));
}

/* A type that is no float can only be copied, so nothing is ever rounded or wrapped into one. */
static bool choose_dtype(const rc_transform_plans *plans, const rc_output_spec *output,
                         rc_dtype *dtype, rc_error *error) {
    *dtype = output->dtype >= 0 ? (rc_dtype)output->dtype
                                : plans->index->episodes[0].streams[output->from[0]].view.row.dtype;
    if (output->ops.count > 0)
        return choose_dtype_for_ops(plans, output, dtype, error);
    if (output->dtype >= 0 && rc_dtype_is_float(*dtype))
        return true;
    const char *stage = rc_stages_computing(&output->stages);
    if (!stage && plans->has_spans[output - plans->spec->outputs])
        stage = "an increment, such as a reward at another rate, or of a mean";
    if (stage) {
        *dtype = RC_FLOAT32;
        return output->dtype < 0 ||
               rc_spec_fail(plans->spec, output->line, error,
                            "'%s' would be uint8, which cannot hold the result of %s; give it a "
                            "float dtype",
                            output->name, stage);
    }
    const rc_stream *different = NULL, *linear = NULL;
    bool any_float = false;
    for (int32_t e = 0; e < plans->index->episode_count; e++) {
        for (int32_t i = 0; i < output->from_count; i++) {
            const rc_stream *stream = &plans->index->episodes[e].streams[output->from[i]];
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
        return rc_spec_fail(plans->spec, output->line, error,
                            "'%s' would be %s, but %s: %s is %s; give it a float dtype",
                            output->name, rc_dtype_name(*dtype), different->view.array.file->path,
                            different->view.array.path, rc_dtype_name(different->view.row.dtype));
    if (linear)
        return rc_spec_fail(plans->spec, output->line, error,
                            "'%s' would be %s, which cannot hold the linear interpolation of %s; "
                            "give it a float dtype",
                            output->name, rc_dtype_name(*dtype), linear->view.array.path);
    return true;
}

/* Whether the column op's stored column `at` reaches the output, or its ops, with its stored value.
 */
static bool passes_unchanged(const rc_transform_plan *plan, const rc_column_op *op, int32_t at) {
    bool is_position = op->own.kind == RC_KIND_POSE_MATRIX && at % 4 == 3 && at < 12;
    if (op->relative || (op->computed && !is_position))
        return false;
    return !plan->normalize || !plan->normalize[op->column + (op->computed ? at / 4 : at)];
}

static const rc_transform_plan *plan_of(const rc_transform_plans *plans,
                                        const rc_output_spec *output, int32_t item) {
    const rc_transform_plan *built = plans->outputs[output - plans->spec->outputs];
    return built ? &built[item] : NULL;
}

enum { ANY_ELEMENT = -1 };

/* `element` counts along the part's row. */
static bool is_rounded(const rc_transform_plan *plan, int32_t part, int64_t element) {
    for (int32_t i = 0; plan && i < plan->program.op_count; i++) {
        const rc_column_op *op = &plan->program.ops[i];
        int32_t width = plan->program.part_columns[part];
        for (int32_t at = 0; op->own.part == part && at < MIN(rc_kind_columns(op->own.kind), width);
             at++)
            if ((element == ANY_ELEMENT || element % width == op->own.column + at) &&
                passes_unchanged(plan, op, at))
                return true;
    }
    return !plan;
}

static bool check_part(const rc_transform_plans *plans, const rc_output_spec *output, int32_t item,
                       int32_t part, rc_store *store, rc_error *error) {
    const rc_transform_plan *plan = plan_of(plans, output, item);
    rc_arena scratch = {0};
    rc_blurs blurs = {0};
    bool ok = !is_rounded(plan, part, ANY_ELEMENT) ||
              rc_find_blurs(store, plans->index, plans->examples[item], output->from[part],
                            &scratch, &blurs, error);
    for (const rc_blur *blur = blurs.list; ok && blur < blurs.list + blurs.count; blur++) {
        const rc_array *array = &blur->stream->view.array;
        if (is_rounded(plan, part, blur->element))
            ok = rc_spec_fail(
                plans->spec, output->line, error,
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

static bool check_precision(const rc_transform_plans *plans, const rc_output_spec *output,
                            rc_store *store, rc_error *error) {
    for (int32_t item = 0; item < plans->spec->item_count; item++)
        for (int32_t part = 0; plans->examples[item] && part < output->from_count; part++)
            if (!check_part(plans, output, item, part, store, error))
                return false;
    return true;
}

static bool warn_of_integers(const rc_transform_plans *plans, const rc_output_spec *output,
                             rc_dtype dtype, rc_diagnostics *diagnostics, rc_error *error) {
    const rc_index *index = plans->index;
    const char *rounded = NULL, *related = NULL;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        for (int32_t part = 0; part < rc_output_part_count(output); part++) {
            const rc_view *view = &e->streams[rc_output_stream(output, part)].view;
            size_t bytes = rc_dtype_is_float(view->row.dtype) ? 0 : rc_dtype_size(view->row.dtype);
            if (bytes == 8 && output->stages.relative_count)
                related = view->array.path;
            if (bytes >= 4 && output->dtype < 0 && dtype == RC_FLOAT32 &&
                part < output->from_count &&
                is_rounded(plan_of(plans, output, e->item), part, ANY_ELEMENT))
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

bool rc_output_dtype(const rc_transform_plans *plans, const rc_output_spec *output, rc_store *store,
                     rc_diagnostics *diagnostics, rc_dtype *dtype, rc_error *error) {
    return choose_dtype(plans, output, dtype, error) &&
           (output->dtype >= 0 || *dtype != RC_FLOAT32 ||
            check_precision(plans, output, store, error)) &&
           warn_of_integers(plans, output, *dtype, diagnostics, error);
}

#include "daemon/transforms/conflicts.h"

#include "kernels/pick.h"

#include <stdlib.h>
#include <string.h>

/* Levels of 0 to 255 would stand beside floats of 0 to 1. */
static bool check_image_types(const rc_spec *spec, const rc_index *index,
                              const rc_output_spec *output, rc_error *error) {
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        for (const int32_t *s = output->from; s < output->from + output->from_count; s++) {
            const rc_view *first = &index->episodes[0].streams[*s].view,
                          *own = &e->streams[*s].view;
            if (rc_row_is_image(&first->row) == rc_row_is_image(&own->row) ||
                own->row.dtype == first->row.dtype)
                continue;
            return rc_spec_fail(spec, output->line, error,
                                "'%s' mixes images and numbers: %s: %s is %s, but %s: %s is %s; "
                                "store all its frames as uint8, or leave those episodes out",
                                output->name, first->array.file->path, first->array.path,
                                rc_dtype_name(first->row.dtype), own->array.file->path,
                                own->array.path, rc_dtype_name(own->row.dtype));
        }
    }
    return true;
}

/* The declared kind of each of the output's columns, as it is written. The caller frees it. */
static uint8_t *written_kinds(const rc_transform_plan *plan) {
    const rc_program *program = &plan->program;
    uint8_t *kinds = calloc((size_t)program->columns, 1), *next = kinds;
    rc_kind rotation = plan->output->stages.rotation;
    for (int32_t i = 0; kinds && i < plan->from.count; i++) {
        rc_column column = plan->from.columns[i];
        int kind = column.is_declared ? column.source.kind : RC_KIND_PLAIN;
        if (!rotation || !rc_kind_is_rotation(kind)) {
            *next++ = (uint8_t)kind;
        } else if (column.position == 0) {
            next += kind == RC_KIND_POSE_MATRIX ? 3 : 0;
            memset(next, (int)rotation, (size_t)rc_kind_columns(rotation));
            next += rc_kind_columns(rotation);
        }
    }
    return kinds;
}

/* Rows of other widths are other robots', where one's angles may lie under another's rotation. */
static bool kinds_clash(int a, int b, bool same_width) {
    return a >= RC_KIND_ANGLE && b >= RC_KIND_ANGLE && a != b &&
           (same_width || rc_kind_is_rotation(a) == rc_kind_is_rotation(b));
}

static bool fail_kinds(const rc_spec *spec, int32_t column, const rc_transform_plan *a, int x,
                       const rc_transform_plan *b, int y, rc_error *error) {
    bool turns = rc_kind_is_rotation(x), alike = turns == rc_kind_is_rotation(y);
    return rc_spec_fail(spec, a->output->line, error,
                        "column %d of '%s' is %s in %s, but %s in %s; %s", column, a->output->name,
                        rc_kind_names[x], spec->items[a->example->item].path, rc_kind_names[y],
                        spec->items[b->example->item].path,
                        !alike  ? "line the items' columns up with their streams' `columns`"
                        : turns ? "give the output a `rotation`, which rewrites both as one kind"
                                : "store both in one unit, or leave these columns out");
}

/* `of_b` are b's written kinds. Sets `*alike` if a's are the same. */
static bool check_pair(const rc_spec *spec, const rc_transform_plan *a, const rc_transform_plan *b,
                       const uint8_t *of_b, bool *alike, rc_error *error) {
    uint8_t *of_a = written_kinds(a);
    bool ok = of_a || rc_fail_memory(error);
    bool same_width = *alike = a->program.columns == b->program.columns;
    for (int32_t i = 0; ok && i < a->program.columns && i < b->program.columns; i++) {
        *alike &= of_a[i] == of_b[i];
        if (kinds_clash(of_a[i], of_b[i], same_width))
            ok = fail_kinds(spec, i, a, of_a[i], b, of_b[i], error);
    }
    free(of_a);
    return ok;
}

/* An item that is like an earlier one clashes only where that one does, so many are quick. */
static bool check_item(const rc_spec *spec, const rc_transform_plan *plans,
                       const rc_transform_plan *b, rc_error *error) {
    uint8_t *kinds = written_kinds(b);
    bool ok = kinds || rc_fail_memory(error), alike = false;
    for (const rc_transform_plan *a = plans; ok && !alike && a < b; a++)
        ok = !a->example || check_pair(spec, a, b, kinds, &alike, error);
    free(kinds);
    return ok;
}

static bool check_kinds(const rc_spec *spec, const rc_transform_plan *plans, rc_error *error) {
    for (const rc_transform_plan *b = plans; b < plans + spec->item_count; b++)
        if (b->example && !check_item(spec, plans, b, error))
            return false;
    return true;
}

/* The first of the output's streams that starts after the episode's first target, or NULL. */
static const rc_stream *find_late_stream(const rc_output_spec *output, const rc_episode *episode) {
    if (episode->samples == 0)
        return NULL;
    rc_target first = rc_target_of(&episode->anchors.clock, rc_episode_sample_anchor(episode, 0),
                                   output->steps[0], output->hz);
    for (int32_t i = 0; i < output->from_count; i++) {
        const rc_stream *stream = &episode->streams[output->from[i]];
        if (rc_stream_starts_after(stream, first))
            return stream;
    }
    return NULL;
}

/* A window is the sum of its deltas, so only its last ones can be spared. */
static bool check_zeroed_deltas(const rc_spec *spec, const rc_index *index,
                                const rc_output_spec *output, rc_error *error) {
    static const char harm[] =
        "pad: zero would erase a delta that the real steps after it build on";
    if (!output->pad_zero || output->step_count == 1 || !rc_stages_have_delta(&output->stages))
        return true;
    for (int32_t i = 0; i < output->step_count; i++)
        if (output->steps[i] < (i ? output->steps[i - 1] : 0))
            return rc_spec_fail(spec, output->line, error,
                                "'%s' has negative or unordered steps, so %s; use pad: edge",
                                output->name, harm);
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_stream *late = find_late_stream(output, e);
        if (late)
            return rc_spec_fail(spec, output->line, error,
                                "%s: %s starts after the first step of '%s', so %s; use pad: edge, "
                                "or later anchors with skip_first or anchors: {hz: F}",
                                e->file->path, late->view.array.path, output->name, harm);
    }
    return true;
}

bool rc_refuse_conflicts(const rc_spec *spec, const rc_index *index, const rc_output_spec *output,
                         const rc_transform_plan *plans, rc_error *error) {
    return check_image_types(spec, index, output, error) &&
           check_zeroed_deltas(spec, index, output, error) &&
           (!plans || check_kinds(spec, plans, error));
}

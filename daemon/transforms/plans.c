#include "daemon/transforms/plans.h"

#include "daemon/transforms/build.h"
#include "daemon/transforms/conflicts.h"
#include "daemon/transforms/spans.h"

#include <string.h>

/* Raw bytes that are declared an `image` may also be normalised by their statistics, as numbers. */
static bool is_image(const rc_output_spec *output, const rc_stream_spec *spec,
                     const rc_view *view) {
    bool as_numbers = spec->image && output->stages.normalize_count && !output->image.key &&
                      !output->from_list && !spec->bgr && !view->codec;
    return rc_row_is_image(&view->row) && !as_numbers;
}

/* The first of the output's streams that is an image in some item, or -1. */
static int32_t find_image(const rc_transform_plans *plans, const rc_output_spec *output) {
    for (int32_t item = 0; item < plans->spec->item_count; item++) {
        const rc_episode *example = plans->examples[item];
        for (int32_t part = 0; example && part < rc_output_part_count(output); part++) {
            int32_t stream = rc_output_stream(output, part);
            if (is_image(output, &plans->spec->items[item].streams[stream],
                         &example->streams[stream].view))
                return stream;
        }
    }
    return -1;
}

bool rc_transform_plans_is_numeric(const rc_transform_plans *plans, int32_t output) {
    return find_image(plans, &plans->spec->outputs[output]) < 0;
}

/* Whether its streams declare a kind, or with `of_any_source` were recognised to have one. */
static bool has_kinds(const rc_transform_plans *plans, const rc_output_spec *output,
                      bool of_any_source) {
    for (int32_t item = 0; item < plans->spec->item_count; item++) {
        for (int32_t i = 0; plans->examples[item] && i < output->from_count; i++) {
            rc_kinds_spec kinds = plans->examples[item]->streams[output->from[i]].kinds;
            for (size_t k = 0; k < kinds.count; k++)
                if (kinds.entries[k].kind != RC_KIND_PLAIN &&
                    (of_any_source || !kinds.entries[k].is_recognised))
                    return true;
        }
    }
    return false;
}

static bool has_spans(const rc_transform_plans *plans, const rc_output_spec *output) {
    for (int32_t item = 0; item < plans->spec->item_count; item++)
        for (int32_t part = 0; plans->examples[item] && part < rc_output_part_count(output); part++)
            if (rc_stream_has_spans(
                    &plans->examples[item]->streams[rc_output_stream(output, part)]))
                return true;
    return false;
}

/* Kinds that are all plain need no program, but they must suit their rows all the same. */
static bool check_plain_kinds(const rc_transform_plans *plans, const rc_output_spec *output,
                              rc_error *error) {
    rc_arena scratch = {0};
    bool ok = true;
    for (int32_t item = 0; item < plans->spec->item_count; item++) {
        for (int32_t i = 0; ok && plans->examples[item] && i < output->from_count; i++) {
            const rc_stream_spec *stream = &plans->spec->items[item].streams[output->from[i]];
            rc_program unused;
            ok = stream->kinds.count == 0 ||
                 rc_kinds_program((rc_spec_context){plans->spec, &scratch, error}, stream,
                                  &plans->examples[item]->streams[output->from[i]].view.row,
                                  &unused);
        }
    }
    rc_arena_free(&scratch);
    return ok;
}

/* Items may cut the same row into different parts, and a plain output has one set of parts. */
static bool parts_differ(const rc_transform_plans *plans, const rc_output_spec *output) {
    const rc_stream *first = plans->index->episodes[0].streams;
    for (int32_t item = 0; item < plans->spec->item_count; item++)
        for (int32_t i = 0; plans->examples[item] && i < output->from_count; i++)
            if (!rc_row_same_shape(&plans->examples[item]->streams[output->from[i]].view.row,
                                   &first[output->from[i]].view.row))
                return true;
    return false;
}

bool rc_transform_plans_need(rc_transform_plans *plans, int32_t output, rc_error *error) {
    const rc_spec *spec = plans->spec;
    if (plans->outputs[output])
        return true;
    rc_transform_plan *built =
        rc_arena_array(plans->arena, (size_t)spec->item_count, sizeof *built);
    if (!built)
        return rc_fail_memory(error);
    rc_spec_context context = {spec, plans->arena, error};
    for (int32_t item = 0; item < spec->item_count; item++)
        if (plans->examples[item] && !rc_transform_plan_build(context, &spec->outputs[output],
                                                              plans->examples[item], &built[item]))
            return false;
    plans->outputs[output] = built;
    return true;
}

static bool stage(rc_transform_plans *plans, int32_t number, rc_error *error) {
    const rc_spec *spec = plans->spec;
    const rc_output_spec *output = &spec->outputs[number];
    const char *reason = rc_stages_computing(&output->stages);
    plans->has_spans[number] = has_spans(plans, output);
    if (!reason)
        reason = output->stages.pad_to             ? "pad_to"
                 : has_kinds(plans, output, false) ? "kinds"
                 : plans->has_spans[number]        ? "mean"
                                                   : NULL;
    int32_t image = find_image(plans, output);
    if (image >= 0 && reason)
        return rc_spec_fail(spec, output->line, error,
                            "'%s' is an image, and the %s of '%s' is for numbers%s",
                            spec->items[0].streams[image].name, reason, output->name,
                            strcmp(reason, "normalize") == 0
                                ? "; an image takes unit, signed, imagenet or {mean, std}"
                                : "");
    plans->staged[number] =
        image < 0 && (reason || has_kinds(plans, output, true) || parts_differ(plans, output));
    return plans->staged[number] ? rc_transform_plans_need(plans, number, error)
                                 : check_plain_kinds(plans, output, error);
}

bool rc_transform_plans_open(const rc_spec *spec, const rc_index *index, rc_arena *arena,
                             rc_transform_plans *plans, rc_error *error) {
    *plans = (rc_transform_plans){
        .spec = spec,
        .index = index,
        .arena = arena,
        .examples = rc_arena_array(arena, (size_t)spec->item_count, sizeof(const rc_episode *)),
        .outputs = rc_arena_array(arena, (size_t)spec->output_count, sizeof(rc_transform_plan *)),
        .has_spans = rc_arena_array(arena, (size_t)spec->output_count, sizeof(bool)),
        .staged = rc_arena_array(arena, (size_t)spec->output_count, sizeof(bool)),
    };
    if (!plans->examples || !plans->outputs || !plans->has_spans || !plans->staged)
        return rc_fail_memory(error);
    for (int32_t e = index->episode_count - 1; e >= 0; e--)
        plans->examples[index->episodes[e].item] = &index->episodes[e];
    for (int32_t output = 0; output < spec->output_count; output++)
        if (!stage(plans, output, error) ||
            !rc_refuse_conflicts(spec, index, &spec->outputs[output], plans->outputs[output],
                                 error))
            return false;
    return true;
}

#include "daemon/statistics/record_match.h"

#include "daemon/base/text.h"
#include "daemon/dataset/rules/rules.h"

#include <stdlib.h>
#include <string.h>

typedef struct matching {
    const rc_spec *spec;
    const rc_transform_plan *plan;
} matching;

static const rc_stream *stream_of(const matching *m, int32_t part) {
    return &m->plan->example->streams[rc_output_stream(m->plan->output, part)];
}

static rc_stream_spec spec_of(const matching *m, int32_t part) {
    const rc_item_spec *item = &m->spec->items[m->plan->example->item];
    return item->streams[rc_output_stream(m->plan->output, part)];
}

/* Negative for what names none. */
static int kind_named(const json_t *name) {
    for (int kind = 0; rc_kind_names[kind]; kind++)
        if (rc_same_text(json_string_value(name), rc_kind_names[kind]))
            return kind;
    return -1;
}

static bool is_related(const rc_transform_plan *plan, long column) {
    for (int32_t i = 0; i < plan->output->stages.relative_count; i++)
        for (int32_t j = 0; j < plan->relations[i].column_count; j++)
            if (plan->relations[i].columns[j] == column)
                return true;
    return false;
}

/* Whether a stage computes otherwise for it. Else it only decides what lies between rows. */
static bool kind_acts(const matching *m, const char *columns, int kind) {
    char *rest;
    long first = strtol(columns, &rest, 10);
    if (kind < 0 || first < 0 || (*rest && *rest != ':'))
        return true;
    return kind >= RC_KIND_ANGLE &&
           ((rc_kind_is_rotation(kind) && m->plan->output->stages.rotation) ||
            is_related(m->plan, first));
}

/* Whether each of `kinds` is among the others too, or need not be. */
static bool kinds_suit(const matching *m, json_t *kinds, const json_t *others) {
    const char *columns;
    json_t *name;
    json_object_foreach(kinds, columns, name) {
        int kind = kind_named(name), other = kind_named(json_object_get(others, columns));
        bool contradicts = other >= 0 && other != RC_KIND_QUAT && kind != RC_KIND_QUAT;
        if (kind < 0 || (kind != other && (contradicts || kind_acts(m, columns, kind))))
            return false;
    }
    return json_is_object(kinds);
}

/* In robocached 0.1 floats were blended and all else held, frames too. */
static bool interps_agree(const matching *m, const json_t *theirs, const json_t *ours) {
    bool same = json_array_size(theirs) == json_array_size(ours);
    for (int32_t part = 0; same && part < (int32_t)json_array_size(ours); part++) {
        const rc_stream *stream = stream_of(m, part);
        const json_t *name = json_array_get(theirs, (size_t)part);
        rc_stream_spec undeclared = spec_of(m, part);
        undeclared.interp = -1;
        rc_interp first_default =
            rc_dtype_is_float(stream->view.row.dtype) ? RC_INTERP_LINEAR : RC_INTERP_PREVIOUS;
        same = json_equal(name, json_array_get(ours, (size_t)part)) ||
               (stream->interp == rc_stream_interp(&undeclared, &stream->view) &&
                rc_same_text(json_string_value(name), rc_interp_names[first_default]));
    }
    return same;
}

// NOLINTBEGIN(misc-no-recursion): no deeper than our own record
static const char *find_difference(const matching *m, json_t *theirs, json_t *ours);

static bool agrees(const matching *m, json_t *theirs, json_t *ours) {
    if (json_is_object(theirs) && json_is_object(ours))
        return !find_difference(m, theirs, ours);
    if (json_is_number(theirs) && json_is_number(ours))
        return json_number_value(theirs) == json_number_value(ours);
    if (!json_is_array(theirs) || !json_is_array(ours))
        return json_equal(theirs, ours);
    bool same = json_array_size(theirs) == json_array_size(ours);
    for (size_t i = 0; same && i < json_array_size(ours); i++)
        same = agrees(m, json_array_get(theirs, i), json_array_get(ours, i));
    return same;
}

/* A stream's name changes no number, and the tick is compared apart. */
static bool key_agrees(const matching *m, const char *key, json_t *theirs, json_t *ours) {
    if (strcmp(key, "kinds") == 0)
        return kinds_suit(m, theirs, ours) && kinds_suit(m, ours, theirs);
    if (strcmp(key, "interp") == 0)
        return ours && interps_agree(m, theirs, ours);
    return strcmp(key, "name") == 0 || strcmp(key, "tick") == 0 || agrees(m, theirs, ours);
}

static const char *find_difference(const matching *m, json_t *theirs, json_t *ours) {
    const char *key;
    json_t *value;
    json_object_foreach(theirs, key, value) {
        if (!key_agrees(m, key, value, json_object_get(ours, key)))
            return key;
    }
    return NULL;
}
// NOLINTEND(misc-no-recursion)

static bool is_a_row_long(const matching *m, int32_t part, double tick) {
    const rc_clock *anchors = &m->plan->example->anchors.clock;
    return !rc_sampling_of(stream_of(m, part), anchors, 0, tick).changes_rate;
}

/* Whether the spec asks for sums or means that no default gives, over ticks that are not rows. */
static bool declares_other_ticks(const matching *m) {
    const rc_episode *example = m->plan->example;
    double hz = m->plan->output->hz > 0 ? m->plan->output->hz : m->spec->anchors.hz;
    double tick = hz > 0 ? 1 / hz : example->streams[example->anchor_stream].step;
    for (int32_t part = 0; part < m->plan->output->from_count; part++) {
        rc_stream_spec described = spec_of(m, part), undeclared = described;
        undeclared.kinds.count = 0;
        bool accrues = false;
        for (size_t i = 0; i < described.kinds.count; i++)
            accrues |= described.kinds.entries[i].kind == RC_KIND_INCREMENT;
        accrues &= !rc_stream_accrues(&undeclared, &stream_of(m, part)->view.row);
        if ((accrues || described.interp == RC_INTERP_MEAN) && !is_a_row_long(m, part, tick))
            return true;
    }
    return false;
}

/* Without a `tick` the numbers are those of rows, unless a person has left `kinds` out too. */
static bool ticks_agree(const matching *m, json_t *stages, json_t *ours) {
    json_t *theirs = json_object_get(stages, "tick"), *own = json_object_get(ours, "tick");
    if (!json_is_object(theirs))
        return !own || !json_object_get(stages, "kinds") || !declares_other_ticks(m);
    if (own)
        return agrees(m, theirs, own);
    double hz = json_number_value(json_object_get(theirs, "hz"));
    bool same = hz > 0;
    for (int32_t part = 0; same && part < m->plan->output->from_count; part++)
        same = is_a_row_long(m, part, 1 / hz);
    return same;
}

const char *rc_record_difference(const rc_spec *spec, const rc_transform_plan *plan, json_t *stages,
                                 json_t *ours) {
    matching m = {spec, plan};
    const char *key = find_difference(&m, stages, ours);
    return key || ticks_agree(&m, stages, ours) ? key : "tick";
}

/* Without a `normalize`, or with a bare mode, a Normalizer scales every column in one way. */
static bool scales_alike(const matching *m, json_t *theirs, json_t *ours) {
    if (theirs && !json_is_string(theirs))
        return agrees(m, theirs, ours) && agrees(m, ours, theirs);
    const rc_transform_plan *plan = m->plan;
    const rc_stages_spec *stages = &plan->output->stages;
    const rc_normalize_spec *entry = stages->normalize;
    bool plain = stages->normalize_count == 1 && entry->eps == RC_DEFAULT_EPS && !entry->clip;
    for (int32_t column = 0; plain && column < plan->program.columns; column++)
        plain = plan->normalize[column] != NULL;
    return plain &&
           (!theirs || strcmp(json_string_value(theirs), rc_scaling_names[entry->mode]) == 0);
}

const char *rc_record_normalizer_difference(const rc_spec *spec, const rc_transform_plan *plan,
                                            json_t *entry, json_t *ours) {
    const rc_output_spec *output = plan->output;
    matching m = {spec, plan};
    json_t *stages = json_object_get(entry, "stages");
    const char *key = find_difference(&m, stages, json_object_get(ours, "stages"));
    if (output->stages.relative_count && !json_object_get(stages, "relative"))
        key = "relative";
    if (output->stages.rotation && !json_object_get(stages, "rotation"))
        key = "rotation";
    if (key)
        return key;
    if (!scales_alike(&m, json_object_get(entry, "normalize"), json_object_get(ours, "normalize")))
        return "normalize";
    if (json_number_value(json_object_get(entry, "pad_to")) != output->stages.pad_to)
        return "pad_to";
    return json_is_true(json_object_get(entry, "ops")) != (output->ops.count > 0) ? "ops" : NULL;
}

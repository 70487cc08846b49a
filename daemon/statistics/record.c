#include "daemon/statistics/record.h"

#include <inttypes.h>
#include <math.h>

/* Takes both references. Jansson's own functions pass a NULL on, and so does this. */
static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *list_integers(const int32_t *values, int32_t count) {
    json_t *list = json_array();
    for (int32_t i = 0; i < count; i++)
        list = append(list, json_integer(values[i]));
    return list;
}

/* One by one, so that the ways to write a choice come out alike; but what counts from the end of
 * the stored row stays as it was written. */
static json_t *list_stream_columns(rc_columns columns) {
    json_t *list = columns.count ? json_array() : json_null();
    for (const rc_column_range *r = columns.ranges; r && r < columns.ranges + columns.count; r++) {
        if (r->is_index)
            list = append(list, json_integer(r->start));
        else if (r->to_end)
            list = append(list, json_sprintf("%" PRId64 ":", r->start));
        else if (r->start < 0 || r->stop < 0)
            list = append(list, json_sprintf("%" PRId64 ":%" PRId64, r->start, r->stop));
        else
            for (int64_t column = r->start; column < r->stop; column++)
                list = append(list, json_integer(column));
    }
    return list;
}

static const rc_stream_spec *stream_spec(const rc_spec *spec, const rc_transform_plan *plan,
                                         int32_t stream) {
    return &spec->items[plan->example->item].streams[stream];
}

static json_t *record_stream(const rc_spec *spec, const rc_transform_plan *plan, int32_t part) {
    const rc_stream_spec *stream = stream_spec(spec, plan, rc_output_stream(plan->output, part));
    const rc_source_spec *source = &stream->source;
    json_t *fields = source->field_count ? json_array() : json_null();
    for (size_t i = 0; i < source->field_count; i++)
        fields = append(fields, json_string(source->fields[i]));
    return json_pack("{s:s, s:s, s:o, s:o, s:s?}", "name", stream->name, "path", source->path,
                     "fields", fields, "columns", list_stream_columns(source->columns), "constant",
                     source->constant == RC_CONSTANT_FIRST  ? "first"
                     : source->constant == RC_CONSTANT_LAST ? "last"
                                                            : NULL);
}

static json_t *record_kinds(rc_joined_row line) {
    json_t *kinds = json_object();
    for (int32_t i = 0; kinds && i < line.count; i++) {
        int kind = line.columns[i].source.kind;
        if (kind == RC_KIND_PLAIN || !line.columns[i].is_declared || line.columns[i].position > 0)
            continue;
        char key[32];
        snprintf(key, sizeof key, "%d:%d", i, i + rc_kind_columns(kind));
        if (json_object_set_new(kinds, key, json_string(rc_kind_names[kind])) != 0) {
            json_decref(kinds);
            return NULL;
        }
    }
    return kinds;
}

static json_t *record_relative(const rc_spec *spec, const rc_transform_plan *plan, int32_t index) {
    const rc_relative_spec *entry = &plan->output->stages.relative[index];
    const rc_relation *relation = &plan->relations[index];
    json_t *to = json_array();
    for (int32_t i = 0; i < entry->to_count; i++)
        to = append(to, record_stream(spec, plan, plan->output->from_count + entry->to[i]));
    return json_pack("{s:s, s:o, s:o, s:i, s:o}", "mode", rc_relative_names[entry->mode], "columns",
                     list_integers(relation->columns, relation->column_count), "to", to, "width",
                     relation->to.count, "kinds", record_kinds(relation->to));
}

/* Null for a constant, and for anchors that are ticks of a rate. */
static json_t *record_clock(const rc_spec *spec, const rc_transform_plan *plan, int32_t stream) {
    if (stream < 0 || plan->example->streams[stream].is_constant)
        return json_null();
    const rc_stream_spec *described = stream_spec(spec, plan, stream);
    const rc_time_spec *time = described->clock.time;
    if (time)
        return json_pack("{s:s, s:o, s:s?, s:s, s:f}", "time", time->path, "column",
                         list_stream_columns(time->column), "nanos", time->nanos, "unit",
                         rc_time_unit_name(time->per_second ? time->per_second : 1), "latency",
                         described->latency);
    return json_pack("{s:f, s:f}", "hz", plan->example->streams[stream].timeline.clock.rate,
                     "latency", described->latency);
}

/* Whether each step is simply a row of each stream, whatever their common clock may say. */
static bool steps_are_rows(const rc_spec *spec, const rc_transform_plan *plan) {
    const rc_output_spec *output = plan->output;
    json_t *anchors = record_clock(spec, plan, plan->example->anchor_stream);
    bool rows = output->hz == 0 && json_is_object(anchors);
    for (int32_t part = 0; rows && part < rc_output_part_count(output); part++) {
        json_t *own = record_clock(spec, plan, rc_output_stream(output, part));
        rows = json_is_null(own) || json_equal(own, anchors);
        json_decref(own);
    }
    json_decref(anchors);
    return rows;
}

/* All that decides which instants of its streams a relative output's window holds. */
static json_t *record_clocks(const rc_spec *spec, const rc_transform_plan *plan) {
    const rc_output_spec *output = plan->output;
    if (output->stages.relative_count == 0 || steps_are_rows(spec, plan))
        return json_null();
    json_t *clocks = json_array(), *gaps = json_array(), *tolerances = json_array();
    for (int32_t part = 0; part < rc_output_part_count(output); part++) {
        int32_t stream = rc_output_stream(output, part);
        const rc_stream_spec *own = stream_spec(spec, plan, stream);
        clocks = append(clocks, record_clock(spec, plan, stream));
        gaps = append(gaps, own->max_gap > 0 && isfinite(own->max_gap) ? json_real(own->max_gap)
                                                                       : json_null());
        tolerances =
            append(tolerances, own->tolerance >= 0 ? json_real(own->tolerance) : json_null());
    }
    return json_pack("{s:o, s:o, s:o, s:o}", "anchors",
                     record_clock(spec, plan, plan->example->anchor_stream), "streams", clocks,
                     "max_gap", gaps, "tolerance", tolerances);
}

static json_t *record_window(const rc_spec *spec, const rc_transform_plan *plan) {
    const rc_output_spec *output = plan->output;
    if (output->stages.relative_count == 0)
        return json_null();
    json_t *interp = json_array();
    for (int32_t part = 0; part < rc_output_part_count(output); part++) {
        const rc_stream *stream = &plan->example->streams[rc_output_stream(output, part)];
        interp = append(interp, json_string(rc_interp_names[stream->interp]));
    }
    double hz = output->hz > 0 ? output->hz : spec->anchors.hz;
    return json_pack("{s:o, s:o, s:s, s:o}", "steps",
                     output->has_steps ? list_integers(output->steps, output->step_count)
                                       : json_null(),
                     "hz", hz > 0 ? json_real(hz) : json_null(), "pad",
                     output->pad_zero ? "zero" : "edge", "interp", interp);
}

/* How long a step's sums and means are, and where it has them. Null where they are just rows. */
static json_t *record_tick(const rc_spec *spec, const rc_transform_plan *plan) {
    const rc_output_spec *output = plan->output;
    json_t *increments = json_array(), *means = json_array();
    for (int32_t i = 0; i < plan->from.count; i++) {
        rc_source source = plan->from.columns[i].source;
        if (source.kind == RC_KIND_INCREMENT)
            increments = append(increments, json_integer(i));
        else if (plan->example->streams[output->from[source.part]].interp == RC_INTERP_MEAN)
            means = append(means, json_integer(i));
    }
    bool has_spans = json_array_size(increments) + json_array_size(means) > 0;
    double hz = output->hz > 0 ? output->hz : spec->anchors.hz;
    json_t *tick =
        json_pack("{s:o, s:o, s:o, s:o}", "hz", hz > 0 ? json_real(hz) : json_null(), "anchors",
                  record_clock(spec, plan, hz > 0 ? -1 : plan->example->anchor_stream),
                  "increments", increments, "means", means);
    if (!tick || (has_spans && !steps_are_rows(spec, plan)))
        return tick;
    json_decref(tick);
    return json_null();
}

/* Takes both references. A key that few outputs have is left out of the others. */
static json_t *add_unless_null(json_t *object, const char *key, json_t *value) {
    if (json_is_null(value) || json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *rc_record_stages(const rc_spec *spec, const rc_transform_plan *plan) {
    const rc_stages_spec *stages = &plan->output->stages;
    json_t *from = json_array(), *relative = json_array();
    for (int32_t part = 0; part < plan->output->from_count; part++)
        from = append(from, record_stream(spec, plan, part));
    for (int32_t i = 0; i < stages->relative_count; i++)
        relative = append(relative, record_relative(spec, plan, i));
    json_t *record =
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:s?}", "from", from, "kinds",
                  record_kinds(plan->from), "relative", relative, "window",
                  record_window(spec, plan), "clocks", record_clocks(spec, plan), "rotation",
                  stages->rotation ? rc_kind_names[stages->rotation] : NULL);
    return add_unless_null(record, "tick", record_tick(spec, plan));
}

static json_t *record_normalize(const rc_transform_plan *plan, const rc_normalize_spec *entry) {
    json_t *columns = json_array();
    for (int32_t column = 0; column < plan->program.columns; column++)
        if (plan->normalize[column] == entry)
            columns = append(columns, json_integer(column));
    return json_pack("{s:s, s:o, s:f, s:b}", "mode", rc_scaling_names[entry->mode], "columns",
                     columns, "eps", entry->eps, "clip", entry->clip);
}

static const rc_row_type *first_row(const rc_transform_plan *plan) {
    return &plan->example->streams[plan->output->from[0]].view.row;
}

/* Whether it takes one stream, whose last two axes count as one. */
static bool takes_matrix(const rc_transform_plan *plan) {
    return plan->output->from_count == 1 && first_row(plan)->rank > plan->row.rank;
}

/* Of a row as it enters the stages. */
static json_t *record_shape(const rc_transform_plan *plan) {
    const rc_output_spec *output = plan->output;
    json_t *shape = json_array();
    const rc_row_type *row = takes_matrix(plan) ? first_row(plan) : &plan->row;
    for (int axis = 0; axis < row->rank - 1; axis++)
        shape = append(shape, json_integer(row->shape[axis]));
    if (first_row(plan)->rank == 0 && !output->from_list)
        return shape;
    return append(shape,
                  json_integer(takes_matrix(plan) ? rc_row_last_axis(row) : plan->from.count));
}

json_t *rc_record_output(const rc_spec *spec, const rc_transform_plan *plan) {
    const rc_stages_spec *stages = &plan->output->stages;
    json_t *normalize = json_array();
    for (int32_t i = 0; i < stages->normalize_count; i++)
        normalize = append(normalize, record_normalize(plan, &stages->normalize[i]));
    json_t *record = json_pack("{s:o, s:o, s:o, s:o, s:b}", "shape", record_shape(plan), "stages",
                               rc_record_stages(spec, plan), "normalize", normalize, "pad_to",
                               stages->pad_to ? json_integer(stages->pad_to) : json_null(), "ops",
                               plan->output->ops.count > 0);
    return add_unless_null(record, "width",
                           takes_matrix(plan) ? json_integer(plan->from.count) : json_null());
}

/* From a stream's traits and name to its kinds, its doubts and what is said of it. */
#include "daemon/dataset/rules/rules.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"

#include <stdio.h>

/* Wider rows are embeddings or pixels. */
enum { MOST_JUDGED_COLUMNS = 4096 };

/* A recorder's rate is only this true to its name. */
static const double same_rate = 0.02;

/* Both clocks are even, so three ticks tell of all. */
static bool ticks_miss_rows(const rc_stream *stream, const rc_clock *ticks, double offset) {
    const rc_clock *clock = &stream->timeline.clock;
    int32_t tried[] = {0, ticks->count > 1, ticks->count - 1};
    for (int i = 0; i < 3; i++) {
        double row = (rc_clock_time(ticks, tried[i]) + offset - clock->start) * clock->rate;
        if (fabs(row - round(row)) > stream->tolerance * clock->rate)
            return true;
    }
    return false;
}

static bool falls_between_rows(const rc_stream *stream, const rc_clock *ticks, double offset) {
    const rc_clock *clock = &stream->timeline.clock;
    if (!clock->stamps && !ticks->stamps)
        return ticks_miss_rows(stream, ticks, offset);
    if (offset == 0 && clock->stamps == ticks->stamps)
        return false;
    for (int32_t tick = 0, row = 0; tick < ticks->count; tick++) {
        double time = rc_clock_time(ticks, tick) + offset;
        while (row < clock->count && rc_clock_time(clock, row) < time - stream->tolerance)
            row++;
        if (row > 0 && row < clock->count && rc_clock_time(clock, row) > time + stream->tolerance)
            return true;
    }
    return false;
}

void rc_sampling_add(rc_sampling *total, rc_sampling more) {
    total->between_rows |= more.between_rows;
    if (more.changes_rate && (!total->changes_rate || more.rows_per_tick > total->rows_per_tick))
        total->rows_per_tick = more.rows_per_tick;
    total->changes_rate |= more.changes_rate;
}

rc_sampling rc_sampling_of(const rc_stream *stream, const rc_clock *ticks, double offset,
                           double tick) {
    double rows = stream->step > 0 && tick > 0 ? tick / stream->step : 1;
    return (rc_sampling){falls_between_rows(stream, ticks, offset), fabs(rows - 1) > same_rate,
                         rows};
}

bool rc_stream_needs_evidence(const rc_stream_spec *spec, const rc_row_type *row) {
    return rc_dtype_is_float(row->dtype) && rc_row_last_axis(row) <= MOST_JUDGED_COLUMNS &&
           (spec->interp < 0 || spec->interp == RC_INTERP_LINEAR ||
            spec->interp == RC_INTERP_MEAN) &&
           !rc_image_kind_of(spec, row) && !rc_stream_accrues(spec, row);
}

/* `cumulative_reward` is a level, and `reward_weight` a setting. */
static bool qualifies_reward(const char *name) {
    return rc_name_is_clock(name) ||
           rc_name_has(name,
                       "cum cumulative total sum max min mean avg average std episode episodic "
                       "running accumulated future go weight weights scale coef threshold "
                       "target goal mask valid id index idx count model embedding pred predicted "
                       "prob logits");
}

/* As `reward`, `rew`, `reward_sparse` and `rewards/task` do. */
static bool names_reward(const char *path, bool is_float) {
    static const char words[] = "reward rewards rew rews";
    const char *name = rc_last_part(path);
    char group[256];
    snprintf(group, sizeof group, "%.*s", name > path ? (int)(name - path) - 1 : 0, path);
    const char *parent = rc_last_part(group);
    bool is_term = is_float && rc_name_ends_in(parent, words) && !qualifies_reward(parent);
    return (is_term || rc_name_has(name, words)) && !qualifies_reward(name) &&
           (rc_name_ends_in(name, words) || rc_role_of(name) == RC_ROLE_NONE);
}

bool rc_stream_accrues(const rc_stream_spec *spec, const rc_row_type *row) {
    return spec->interp < 0 && !spec->kinds.count && !spec->latched && row->rank < 2 &&
           strcasestr(spec->source.path, "rew") &&
           names_reward(spec->source.path, rc_dtype_is_float(row->dtype));
}

bool rc_stream_kinds(const rc_stream_spec *spec, const rc_row_type *row, rc_traits traits,
                     rc_arena *arena, rc_kinds_spec *kinds, rc_error *error) {
    size_t count = spec->kinds.count;
    rc_kind_spec *entries = rc_arena_array(arena, count + traits.count + 1, sizeof *entries);
    if (!entries)
        return rc_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        entries[i] = spec->kinds.entries[i];
    if (rc_stream_accrues(spec, row))
        entries[count++] =
            (rc_kind_spec){{.stop = rc_row_last_axis(row)}, RC_KIND_INCREMENT, spec->line, true};
    for (const rc_trait *t = traits.list; t && t < traits.list + traits.count; t++)
        if (t->certainty == RC_CERTAIN)
            entries[count++] =
                (rc_kind_spec){{.start = t->start, .stop = t->stop}, t->kind, spec->line, true};
    *kinds = (rc_kinds_spec){entries, count};
    return true;
}

static bool refuse_rotation(const rc_stream_spec *spec, const rc_trait *t, rc_error *error) {
    rc_short_text columns = rc_columns_text(t->start, t->stop);
    if (t->kind == RC_KIND_PLAIN)
        return rc_doubt_fail(RC_DOUBT_UNDECLARED_ROTATION, spec->name, error,
                             "%s: rows %d and %d look like %s in columns %s, and "
                             "blending would spoil them. Give the stream `interp: nearest`",
                             t->label, t->row - 1, t->row, rc_trait_likeness(t), columns.text);
    int32_t width = rc_kind_columns(t->kind);
    bool has_rivals = t->stop - t->start > width;
    return rc_doubt_fail(RC_DOUBT_UNDECLARED_ROTATION, spec->name, error,
                         "%s: columns %s look like a rotation that blending rows %d and %d would "
                         "spoil, but the values do not settle %s. Declare it, as in `kinds: "
                         "{\"%s\": %s}`, or declare those columns `plain`",
                         t->label, columns.text, t->row - 1, t->row,
                         has_rivals ? "which of them hold it" : "its kind",
                         rc_columns_text(t->start, t->start + width).text, rc_kind_names[t->kind]);
}

bool rc_stream_seems_change(const rc_stream_spec *spec, bool has_delta_actions) {
    const char *path = spec->source.path;
    for (size_t i = 0; i < spec->kinds.count; i++)
        if (spec->kinds.entries[i].kind == RC_KIND_INCREMENT ||
            spec->kinds.entries[i].kind == RC_KIND_PLAIN)
            return false;
    bool is_absolute = rc_name_has(path, "abs absolute");
    bool is_named =
        rc_name_has(path, "delta deltas increment increments displacement displacements") ||
        (rc_name_has(path, "action actions") && rc_name_has(path, "rel relative"));
    return spec->interp < 0 && !is_absolute &&
           (is_named || (has_delta_actions && rc_name_ends_in(path, "action actions")));
}

/* Columns that have no other kind are the increments. */
static bool refuse_increment(const rc_stream_spec *spec, const rc_view *view, rc_sampling sampling,
                             rc_traits traits, rc_error *error) {
    int64_t width = rc_row_last_axis(&view->row), last = width;
    for (size_t i = traits.count; i-- > 0;)
        last -= traits.list[i].kind == RC_KIND_DISCRETE && traits.list[i].stop == last && last > 1;
    char gripper[160] = "";
    if (last < width)
        snprintf(gripper, sizeof gripper, ", \"%s\": discrete", rc_columns_text(last, width).text);
    return rc_doubt_fail(
        RC_DOUBT_UNDECLARED_INCREMENT, spec->name, error,
        "%s: %s is a change per step, by its file or its name, and a new step is %.3g of its rows "
        "long, so the motion would be %s. Declare the columns that add up, as in `kinds: {\"%s\": "
        "increment%s}`",
        view->array.file->path, view->array.path, sampling.rows_per_tick,
        sampling.rows_per_tick > 1 ? "lost" : "multiplied", rc_columns_text(0, last).text, gripper);
}

bool rc_stream_refuse_doubts(const rc_stream_spec *spec, const rc_view *view, rc_sampling sampling,
                             rc_traits traits, bool has_delta_actions, rc_error *error) {
    bool blends =
        sampling.between_rows || (sampling.changes_rate && spec->interp == RC_INTERP_MEAN);
    for (size_t i = 0; blends && i < traits.count; i++)
        if (traits.list[i].certainty == RC_DOUBTFUL &&
            !rc_doubts_have(spec->accept, RC_DOUBT_UNDECLARED_ROTATION))
            return refuse_rotation(spec, &traits.list[i], error);
    return !sampling.changes_rate || rc_doubts_have(spec->accept, RC_DOUBT_UNDECLARED_INCREMENT) ||
           view->row.dtype == RC_BOOL || rc_image_kind_of(spec, &view->row) ||
           rc_stream_accrues(spec, &view->row) ||
           !rc_stream_seems_change(spec, has_delta_actions) ||
           refuse_increment(spec, view, sampling, traits, error);
}

/* Above half a cycle a tick, a wave passes for a slower one. */
bool rc_stream_aliases(const rc_stream_spec *spec, rc_traits traits, double rows_per_tick) {
    return spec->interp < 0 && traits.cycles_per_row * rows_per_tick > 0.55;
}

static const char *trait_name(rc_kind kind) {
    return kind == RC_KIND_QUAT          ? "a quaternion, which is slerped"
           : kind == RC_KIND_POSE_MATRIX ? "a pose matrix, whose rotation is slerped"
           : rc_kind_is_rotation(kind)   ? "a rotation matrix, which is slerped"
                                         : "an angle that wraps, which takes the shorter arc";
}

static const char *describe_trait(const char *name, const rc_trait *t, rc_arena *arena) {
    rc_short_text columns = rc_columns_text(t->start, t->stop);
    if (t->certainty == RC_CERTAIN)
        return rc_arena_format(arena, "%s holds %s: kinds: {\"%s\": %s}", name, trait_name(t->kind),
                               columns.text, rc_kind_names[t->kind]);
    return rc_arena_format(
        arena,
        "%s has just two values in column %s, as a gripper may, and gets values "
        "between them; give it kinds: {\"%s\": discrete}, or `plain` to blend it",
        name, columns.text, columns.text);
}

bool rc_stream_describe(const rc_stream_spec *spec, const rc_row_type *row, rc_sampling sampling,
                        rc_traits traits, rc_arena *arena, rc_names *recognised, rc_names *advice,
                        rc_error *error) {
    const char *name = spec->name;
    bool ok = true;
    if (sampling.between_rows && spec->interp < 0 && !spec->image && !rc_row_is_image(row) &&
        rc_image_kind_of(spec, row))
        ok = rc_names_add(
            recognised,
            rc_arena_format(arena, "%s holds frames, so it takes the nearest row", name), arena,
            error);
    if (ok && rc_leaves_rows(sampling) && rc_stream_accrues(spec, row))
        ok = rc_names_add(recognised,
                          rc_arena_format(arena,
                                          "%s holds rewards, whose sums are kept: kinds: {\"%s\": "
                                          "increment}",
                                          name, rc_columns_text(0, rc_row_last_axis(row)).text),
                          arena, error);
    for (size_t i = 0; ok && sampling.between_rows && i < traits.count; i++)
        if (traits.list[i].certainty != RC_DOUBTFUL)
            ok = rc_names_add(traits.list[i].certainty == RC_CERTAIN ? recognised : advice,
                              describe_trait(name, &traits.list[i], arena), arena, error);
    return ok &&
           (!rc_stream_aliases(spec, traits, sampling.rows_per_tick) ||
            rc_names_add(advice,
                         rc_arena_format(arena,
                                         "%s changes quicker than one step in %.3g rows can show, "
                                         "so it aliases; give it `interp: mean`, or `interp: "
                                         "linear` to keep it so",
                                         name, sampling.rows_per_tick),
                         arena, error));
}

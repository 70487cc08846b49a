#include "daemon/resample/unit.h"

#include "daemon/resample/blender.h"
#include "daemon/resample/fill.h"

#include <stdlib.h>
#include <string.h>

/* An open dataset costs HDF5 some 25 KiB. */
enum { OPEN_AT_ONCE = 128 };

/* Flat arrays may hold millions of episodes, so those are planned a window at a time: once for
 * their lengths, and again as they are written. */
enum { WINDOW_EPISODES = 1024, WINDOW_ROWS = 1 << 21 };

typedef struct planned {
    const rc_series *series;
    const rc_entry *entry; /* NULL where its episode is left out */
    size_t place;
} planned;

typedef struct unit {
    rc_source_file *source;
    const rc_output_file *replica;
    rc_arena arena;
    rc_column_list roster; /* the last that was read; flat arrays have only one */
    rc_planning planning;
    rc_arena window;
    planned *planned; /* in the end, sorted by path */
    size_t count, streams;
    rc_names groups; /* below its own */
    uint64_t weight;
    rc_filling fillings[OPEN_AT_ONCE];
    size_t open;
} unit;

static bool has_new_marks(const rc_series *series) {
    return series->marks && series->marks->is_new;
}

static bool keep(unit *u, planned one, rc_error *error) {
    if (!rc_source_takes(u->source, one.series->array, error))
        return false;
    if (!(u->planned = rc_arena_grow(&u->arena, u->planned, u->count, sizeof one)))
        return rc_fail_memory(error);
    u->planned[u->count++] = one;
    u->streams += (one.series->length > 0) + has_new_marks(one.series);
    return true;
}

static bool is_noted_as_empty(const rc_source_file *source, const rc_location *place) {
    bool is_empty = rc_place_is_empty(&source->tree, place);
    if (is_empty)
        rc_remarks_add(&source->run->remarks, RC_REMARK_EMPTY_EPISODE, place->name, 0);
    return is_empty;
}

/* Plans episodes from `first` on, whose results start at `row`, until a window is full and reaches
 * `least_row`. Gives the episode after them. */
static bool plan_window(unit *u, size_t first, int32_t row, int64_t least_row, size_t *end,
                        rc_error *error) {
    const rc_source_file *source = u->source;
    rc_planning *p = &u->planning;
    rc_arena_free(&u->window);
    p->tree.arena = &u->window;
    for (size_t m = 0; m < rc_planning_series_count(p); m++) {
        rc_series *series = &p->series[m];
        series->length = series->sections ? row : series->length;
        series->sections = NULL;
        series->section_count = 0;
    }
    bool ok = true;
    int64_t read = 0, reached = row;
    for (*end = first;
         ok && *end < source->places.count &&
         (reached < least_row || (*end - first < WINDOW_EPISODES && read < WINDOW_ROWS));
         ++*end) {
        const rc_location *place = &source->places.list[*end];
        ok = rc_run_goes_on(source->run, error) &&
             (is_noted_as_empty(source, place) ||
              rc_plan_episode(p, place, (int32_t)*end, &source->lengths[*end], error));
        read += source->lengths[*end].before;
        reached += source->lengths[*end].after;
    }
    p->tree.arena = &u->arena;
    return ok;
}

static bool plan_flat(unit *u, rc_error *error) {
    const rc_source_file *source = u->source;
    int32_t row = 0;
    for (size_t first = 0, end; first < source->places.count;) {
        if (!plan_window(u, first, row, 0, &end, error))
            return false;
        while (first < end)
            row += source->lengths[first++].after;
    }
    const char *marker = source->layout.paths[0];
    return !rc_layout_lists_episodes(source->layout.kind) ||
           rc_column_list_find(&u->roster, marker) ||
           rc_fail(error, RC_ERROR_DATA,
                   "%s: %s lists the episodes, and can be renewed only as a dataset of its own",
                   source->tree.file->path, marker);
}

static bool plan_place(unit *u, size_t index, rc_error *error) {
    const rc_source_file *source = u->source;
    const rc_location *place = &source->places.list[index];
    rc_planning *p = &u->planning;
    bool ok = rc_source_draft(source, index, &u->arena, &u->roster, p, error) &&
              rc_plan_apply_findings(p, place, error);
    for (int32_t i = 0; ok && i < p->draft_count; i++)
        ok = rc_blenders_check(source->run->blenders, &p->drafts[i], error);
    ok = ok && (place->divider
                    ? plan_flat(u, error)
                    : rc_plan_episode(p, place, (int32_t)index, &source->lengths[index], error));
    for (size_t m = 0; ok && m < u->roster.count; m++)
        ok = keep(u, (planned){&p->series[m], u->roster.members[m].entry, index}, error);
    for (size_t i = 0; ok && i < u->roster.contents.dangling.count; i++)
        rc_remarks_add(&source->run->remarks, RC_REMARK_DANGLING,
                       u->roster.contents.dangling.names[i], 0);
    return ok;
}

static bool leave_out(unit *u, size_t place, rc_error *error) {
    const rc_source_file *source = u->source;
    source->lengths[place] = (rc_lengths){0};
    for (size_t i = 0; source->contents && i < source->contents[place].count; i++) {
        rc_series *series = rc_arena_array(&u->arena, 1, sizeof *series);
        if (!series)
            return rc_fail_memory(error);
        series->array = &source->contents[place].entries[i].array;
        if (!keep(u, (planned){series, NULL, place}, error))
            return false;
    }
    return true;
}

static int compare_planned(const void *a, const void *b) {
    return strcmp(((const planned *)a)->series->array->object,
                  ((const planned *)b)->series->array->object);
}

static bool may_be_empty(const rc_source_file *source, size_t place) {
    const rc_entry *principal =
        source->contents ? rc_contents_principal(&source->contents[place]) : NULL;
    return !principal || principal->array.rows < RC_TELLING_ROWS;
}

static bool plan(unit *u, size_t first, size_t count, rc_error *error) {
    const rc_source_file *source = u->source;
    const rc_location *places = source->places.list;
    /* Without an episode of flat arrays, what lists the episodes would be wrong. */
    bool may_skip = places->name && !places->divider;
    for (size_t i = first; i < first + (places->divider ? 1 : count); i++) {
        /* Only a suspect is looked at, since for numbered names that lists the whole file. */
        bool is_empty =
            may_skip && may_be_empty(source, i) && is_noted_as_empty(source, &places[i]);
        if (!is_empty && plan_place(u, i, error))
            continue;
        if (!(is_empty ||
              (may_skip &&
               rc_run_skips(source->run, source->is_trial ? NULL : places[i].name, error))) ||
            !leave_out(u, i, error))
            return false;
    }
    if (u->planned)
        qsort(u->planned, u->count, sizeof *u->planned, compare_planned);
    return true;
}

/* Each dataset takes the whole slabs that a window holds. The next starts where the first has
 * stopped. */
static bool fill_flat(unit *u, uint64_t weight, rc_error *error) {
    const rc_source_file *source = u->source;
    size_t first = 0, end = 0;
    for (int64_t row = 0, slab = 0; end < source->places.count;) {
        for (const rc_filling *f = u->fillings; f < u->fillings + u->open; f++)
            slab = f->sink.slab_rows > slab ? f->sink.slab_rows : slab;
        size_t before = end;
        int64_t least = INT32_MAX;
        if (!plan_window(u, first, (int32_t)row, row + 2 * slab + source->lengths[first].after,
                         &end, error) ||
            !rc_fill_all(source->run, u->fillings, u->open,
                         weight / source->places.count * (end > before ? end - before : 0), error))
            return false;
        for (const rc_filling *f = u->fillings; f < u->fillings + u->open; f++)
            least = f->written < least ? f->written : least;
        for (; first < end && row + source->lengths[first].after <= least; first++)
            row += source->lengths[first].after;
    }
    return true;
}

static bool fill(unit *u, bool ok, rc_error *error) {
    rc_run *run = u->source->run;
    uint64_t weight = u->weight * u->open / (u->streams + !u->streams);
    ok = ok &&
         (u->source->places.list->divider ? fill_flat(u, weight, error)
                                          : rc_fill_all(run, u->fillings, u->open, weight, error));
    for (rc_filling *f = u->fillings; f < u->fillings + u->open; f++) {
        const rc_series *series = f->series;
        rc_totals own = {series->array->rows, f->sink.rows, .episodes = 1,
                         .hz = rc_output_track_rate(series->sections->courses)};
        bool restates = f->sink.has_attributes;
        ok = rc_sink_close(&f->sink, ok, error) &&
             (!restates || rc_restate(run, u->replica, series->array->object, own, error));
    }
    u->open = 0;
    return ok;
}

static bool open_series(unit *u, const rc_series *series, rc_error *error) {
    return rc_filling_open(&u->fillings[u->open++], series, u->replica, &u->arena, error) &&
           (u->open < OPEN_AT_ONCE || fill(u, true, error));
}

/* A link might lead to what another episode has, or to nothing in the new file, so none stays. */
static bool visit(void *context, const char *path, rc_node_kind kind, rc_treatment *treatment,
                  rc_error *error) {
    unit *u = context;
    planned key = {&(rc_series){.array = &(rc_array){.object = path}}, NULL, 0};
    const planned *found = kind == RC_NODE_DATASET && u->planned
                               ? bsearch(&key, u->planned, u->count, sizeof key, compare_planned)
                               : NULL;
    bool is_stream = found && found->series->length > 0;
    *treatment = is_stream || (found && !found->entry) ? RC_TREAT_DONE : RC_TREAT_FOLLOW;
    if (!is_stream)
        return kind != RC_NODE_GROUP ||
               rc_names_add(&u->groups, rc_arena_format(&u->arena, "%s", path), &u->arena, error);
    return open_series(u, found->series, error) &&
           (!has_new_marks(found->series) || open_series(u, found->series->marks, error));
}

/* The root is left to the file. */
static bool restate(const unit *u, size_t first, size_t count, rc_error *error) {
    const rc_source_file *source = u->source;
    const rc_location *place = &source->places.list[first];
    rc_totals totals = *place->group ? (rc_totals){0} : rc_source_totals(source, "");
    if (*place->group)
        rc_totals_add(&totals, source->lengths[first]);
    bool ok = !*place->group || rc_restate(source->run, u->replica, place->group, totals, error);
    for (size_t i = 0; ok && i < u->groups.count; i++)
        ok = rc_restate(source->run, u->replica, u->groups.names[i], totals, error);
    for (const planned *one = u->planned; ok && one < u->planned + u->count; one++)
        if (one->series->length == 0 && one->entry)
            ok = rc_source_copied(source, u->replica, one->entry, one->place,
                                  place->divider ? count : 1, error);
    return ok;
}

bool rc_unit_plan(rc_source_file *source, size_t first, size_t count, rc_error *error) {
    unit u = {.source = source};
    bool ok = plan(&u, first, count, error);
    rc_arena_free(&u.window);
    rc_arena_free(&u.arena);
    return ok;
}

bool rc_unit_write(rc_source_file *source, size_t first, size_t count,
                   const rc_output_file *replica, rc_error *error) {
    const rc_location *place = &source->places.list[first];
    unit u = {source, replica,
              .weight = source->tree.file->version.size / source->places.count * count};
    bool ok = plan(&u, first, count, error);
    if (ok && *place->group && source->lengths[first].after == 0)
        ok = rc_output_file_remove(replica, place->group, error);
    else if (ok)
        ok = fill(&u, rc_output_file_copy(replica, place->group, visit, &u, error), error) &&
             restate(&u, first, count, error);
    rc_arena_free(&u.window);
    rc_arena_free(&u.arena);
    return ok;
}

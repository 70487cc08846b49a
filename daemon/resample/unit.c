#include "daemon/resample/unit.h"

#include "daemon/dataset/stated.h"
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
    bool is_left_out;
} planned;

typedef struct unit {
    const rc_source_file *source;
    const rc_replica *replica;
    rc_arena arena;
    rc_roster roster; /* the last that was read; flat arrays have only one */
    rc_planning planning;
    rc_arena window;
    planned *planned; /* in the end, sorted by path */
    size_t count, streams;
    uint64_t weight;
    rc_filling fillings[OPEN_AT_ONCE];
    size_t open;
} unit;

static bool keep(unit *u, planned one, rc_error *error) {
    const rc_array *array = one.series->array;
    const rc_file_version *holder = &array->holder->version, *doomed = &u->source->overwritten;
    if (holder->inode == doomed->inode && holder->device == doomed->device)
        return rc_fail(error, RC_ERROR_USAGE, "%s is an input: %s links to it", array->holder->path,
                       array->file->path);
    if (!(u->planned = rc_arena_grow(&u->arena, u->planned, u->count, sizeof one)))
        return rc_fail_memory(error);
    u->planned[u->count++] = one;
    u->streams += one.series->length > 0;
    return true;
}

static bool read_stated_hz(const rc_tree *tree, const char *group, double *hz, rc_error *error) {
    rc_inheritance above = {0};
    bool ok = rc_stated_above(tree, group, &above, error) &&
              (!*group || rc_stated_read(tree, group, &above.stated, error));
    *hz = above.stated.hz;
    return ok;
}

/* Plans episodes from `first` on, whose results start at `row`, until a window is full and reaches
 * `least_row`. Gives the episode after them. */
static bool plan_window(unit *u, size_t first, int32_t row, int64_t least_row, size_t *end,
                        rc_error *error) {
    const rc_source_file *source = u->source;
    rc_planning *p = &u->planning;
    rc_arena_free(&u->window);
    p->tree.arena = &u->window;
    for (size_t m = 0; m < u->roster.count; m++)
        if (p->series[m].pieces)
            p->series[m] = (rc_series){p->series[m].array, .length = row};
    bool ok = true;
    int64_t read = 0, reached = row;
    for (*end = first;
         ok && *end < source->places.count &&
         (reached < least_row || (*end - first < WINDOW_EPISODES && read < WINDOW_ROWS));
         ++*end) {
        ok = rc_run_goes_on(source->run, error) &&
             rc_plan_episode(p, &source->places.list[*end], &source->lengths[*end], error);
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
    return rc_plan_boundaries(&u->planning, source->lengths, source->places.count, error);
}

static bool plan_place(unit *u, size_t index, rc_error *error) {
    const rc_source_file *source = u->source;
    const rc_place *place = &source->places.list[index];
    rc_planning *p = &u->planning;
    *p = (rc_planning){source->run,
                       {source->tree.store, source->tree.file, &u->arena},
                       source->item,
                       &source->layout,
                       .roster = &u->roster};
    bool ok = rc_run_goes_on(source->run, error) &&
              read_stated_hz(&p->tree, place->group, &p->stated_hz, error) &&
              rc_source_roster(source, index, &u->arena, &u->roster, error) &&
              rc_plan_draft(p, error);
    for (int32_t i = 0; ok && i < p->first_draft[u->roster.count]; i++)
        ok = rc_blenders_check(source->run->blenders, &p->drafts[i], error);
    ok = ok && (place->divider ? plan_flat(u, error)
                               : rc_plan_episode(p, place, &source->lengths[index], error));
    for (size_t m = 0; ok && m < u->roster.count; m++) {
        const rc_member *member = &u->roster.members[m];
        if (p->series[m].length == 0 && member->entry->array.rows > 1 && !member->is_constant)
            rc_run_remark(source->run, RC_REMARK_COPIED, member->entry->name);
        ok = keep(u, (planned){&p->series[m], false}, error);
    }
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
        if (!keep(u, (planned){series, true}, error))
            return false;
    }
    return true;
}

static int compare_planned(const void *a, const void *b) {
    return strcmp(((const planned *)a)->series->array->object,
                  ((const planned *)b)->series->array->object);
}

static bool plan(unit *u, size_t first, size_t count, rc_error *error) {
    const rc_source_file *source = u->source;
    const rc_place *places = source->places.list;
    /* Without an episode of flat arrays, what lists the episodes would be wrong. */
    bool may_skip = places->name && !places->divider;
    for (size_t i = first; i < first + (places->divider ? 1 : count); i++)
        if (!plan_place(u, i, error) &&
            !(may_skip && rc_run_skips(source->run, places[i].name, error) &&
              leave_out(u, i, error)))
            return false;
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
            slab = f->series->pieces && f->sink.slab_rows > slab ? f->sink.slab_rows : slab;
        size_t before = end;
        int64_t least = INT32_MAX;
        if (!plan_window(u, first, (int32_t)row, row + 2 * slab + source->lengths[first].after,
                         &end, error) ||
            !rc_fill_all(source->run, u->fillings, u->open,
                         weight / source->places.count * (end > before ? end - before : 0), error))
            return false;
        for (const rc_filling *f = u->fillings; f < u->fillings + u->open; f++)
            least = f->series->pieces && f->written < least ? f->written : least;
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
        const rc_course *course = series->pieces ? series->pieces->courses : NULL;
        rc_totals own = {series->array->rows, f->sink.rows, .episodes = 1,
                         .hz = course && !course->stamps ? course->stream.timeline.clock.rate : 0};
        bool restates = f->sink.has_attributes;
        ok = rc_sink_close(&f->sink, ok, error) &&
             (!restates || rc_restate(run, u->replica, series->array->object, own, error));
    }
    u->open = 0;
    return ok;
}

/* A link might lead to what another episode has, or to nothing in the new file, so none stays. */
static bool visit(void *context, const char *path, rc_node_kind kind, rc_treatment *treatment,
                  rc_error *error) {
    unit *u = context;
    planned key = {&(rc_series){.array = &(rc_array){.object = path}}, false};
    const planned *found = kind == RC_NODE_DATASET && u->planned
                               ? bsearch(&key, u->planned, u->count, sizeof key, compare_planned)
                               : NULL;
    bool is_stream = found && found->series->length > 0;
    *treatment = is_stream || (found && found->is_left_out) ? RC_TREAT_DONE : RC_TREAT_FOLLOW;
    if (!is_stream)
        return true;
    return rc_filling_open(&u->fillings[u->open++], found->series, u->replica, &u->arena, error) &&
           (u->open < OPEN_AT_ONCE || fill(u, true, error));
}

bool rc_unit_write(const rc_source_file *source, size_t first, size_t count,
                   const rc_replica *replica, rc_error *error) {
    const rc_place *place = &source->places.list[first];
    unit u = {source, replica,
              .weight = source->tree.file->version.size / source->places.count * count};
    bool ok = plan(&u, first, count, error);
    if (ok && *place->group && source->lengths[first].after == 0) {
        ok = rc_replica_remove(replica, place->group, error);
    } else if (ok) {
        rc_totals totals = {0};
        rc_totals_add(&totals, source->lengths[first]);
        ok = fill(&u, rc_replica_copy(replica, place->group, visit, &u, error), error) &&
             (!*place->group || rc_restate(source->run, replica, place->group, totals, error));
    }
    rc_arena_free(&u.window);
    rc_arena_free(&u.arena);
    return ok;
}

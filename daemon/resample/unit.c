#include "daemon/resample/unit.h"

#include "daemon/dataset/stated.h"
#include "daemon/resample/blender.h"
#include "daemon/resample/fill.h"

#include <stdlib.h>
#include <string.h>

/* An open dataset costs HDF5 some 25 KiB. */
enum { OPEN_AT_ONCE = 128 };

typedef struct planned {
    const rc_series *series;
    bool is_left_out;
} planned;

typedef struct unit {
    const rc_source_file *source;
    const rc_replica *replica;
    rc_arena arena;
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

/* Episodes that share their datasets share a roster too. */
static bool plan_places(unit *u, size_t first, size_t count, rc_error *error) {
    const rc_source_file *source = u->source;
    const rc_place *places = source->places.list + first;
    rc_roster roster;
    rc_planning p = {source->run,
                     {source->tree.store, source->tree.file, &u->arena},
                     source->item,
                     &source->layout,
                     .roster = &roster};
    bool ok = read_stated_hz(&p.tree, places->group, &p.stated_hz, error) &&
              rc_source_roster(source, first, &u->arena, &roster, error) &&
              rc_plan_draft(&p, error);
    for (int32_t i = 0; ok && i < p.first_draft[roster.count]; i++)
        ok = rc_blenders_check(source->run->blenders, &p.drafts[i], error);
    for (size_t i = 0; ok && i < count; i++)
        ok = rc_run_goes_on(source->run, error) &&
             rc_plan_episode(&p, &places[i], &source->lengths[first + i], error);
    ok = ok && (!places->divider || rc_plan_boundaries(&p, source->lengths, count, error));
    for (size_t m = 0; ok && m < roster.count; m++) {
        const rc_member *member = &roster.members[m];
        if (p.series[m].length == 0 && member->entry->array.rows > 1 && !member->is_constant)
            rc_run_remark(source->run, RC_REMARK_COPIED, member->entry->name);
        ok = keep(u, (planned){&p.series[m], false}, error);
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
    for (size_t i = first, step = places->divider ? count : 1; i < first + count; i += step)
        if (!plan_places(u, i, step, error) &&
            !(may_skip && rc_run_skips(source->run, places[i].name, error) &&
              leave_out(u, i, error)))
            return false;
    if (u->planned)
        qsort(u->planned, u->count, sizeof *u->planned, compare_planned);
    return true;
}

static bool fill(unit *u, bool ok, rc_error *error) {
    rc_run *run = u->source->run;
    ok = ok && rc_fill_all(run, u->fillings, u->open,
                           u->weight * u->open / (u->streams + !u->streams), error);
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
    rc_arena_free(&u.arena);
    return ok;
}

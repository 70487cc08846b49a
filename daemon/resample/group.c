#include "daemon/resample/group.h"

#include "daemon/containers/hdf5/writing/copy.h"
#include "daemon/resample/passthrough.h"
#include "daemon/resample/writer.h"

#include <stdlib.h>
#include <string.h>

/* An open dataset costs HDF5 some 25 KiB. */
enum { OPEN_AT_ONCE = 128 };

/* Flat arrays may hold millions of episodes, so those are planned a window at a time: once for
 * their lengths, and again as they are written. */
enum { WINDOW_EPISODES = 1024, WINDOW_ROWS = 1 << 21 };

typedef struct planned {
    const rc_output_dataset *output;
    const rc_entry *entry; /* NULL where its episode is left out */
    size_t location;
} planned;

typedef struct group_writer {
    rc_source_file *source;
    const rc_output_file *out; /* NULL in a dry run */
    rc_arena arena;
    rc_output_plan plan; /* the last that was begun; flat arrays have only one */
    rc_arena window;
    planned *planned; /* in the end, sorted by path */
    size_t count, streams;
    rc_names groups; /* below its own */
    uint64_t weight;
    rc_dataset_writer writers[OPEN_AT_ONCE];
    size_t open;
} group_writer;

static bool has_new_mask(const rc_output_dataset *output) {
    return output->mask && output->mask->is_new;
}

static bool keep(group_writer *g, planned one, rc_error *error) {
    if (!rc_source_note_input(g->source, one.output->array, error))
        return false;
    if (!(g->planned = rc_arena_grow(&g->arena, g->planned, g->count, sizeof one)))
        return rc_fail_memory(error);
    g->planned[g->count++] = one;
    g->streams += (one.output->length > 0) + has_new_mask(one.output);
    return true;
}

static bool is_noted_as_empty(const rc_source_file *source, const rc_location *location) {
    bool is_empty = rc_contents_are_empty(&source->tree, location);
    if (is_empty)
        rc_job_note(source->job, RC_SUMMARY_EMPTY_EPISODE, location->name, 0);
    return is_empty;
}

/* Plans episodes from `first` on, whose results start at `row`, until a window is full and reaches
 * `least_row`. Gives the episode after them. */
static bool plan_window(group_writer *g, size_t first, int32_t row, int64_t least_row, size_t *end,
                        rc_error *error) {
    const rc_source_file *source = g->source;
    rc_arena_free(&g->window);
    g->plan.rules.tree.arena = &g->window;
    for (size_t d = 0; d < g->plan.output_count; d++) {
        rc_output_dataset *output = &g->plan.outputs[d];
        output->length = output->segments ? row : output->length;
        output->segments = NULL;
        output->segment_count = 0;
    }
    bool ok = true;
    int64_t read = 0, reached = row;
    for (*end = first;
         ok && *end < source->locations.count &&
         (reached < least_row || (*end - first < WINDOW_EPISODES && read < WINDOW_ROWS));
         ++*end) {
        const rc_location *location = &source->locations.list[*end];
        ok = rc_job_goes_on(source->job, error) &&
             (is_noted_as_empty(source, location) || rc_output_plan_add(&g->plan, *end, error));
        read += source->lengths[*end].before;
        reached += source->lengths[*end].after;
    }
    g->plan.rules.tree.arena = &g->arena;
    return ok;
}

static bool plan_flat(group_writer *g, rc_error *error) {
    const rc_source_file *source = g->source;
    int32_t row = 0;
    for (size_t first = 0, end; first < source->locations.count;) {
        if (!plan_window(g, first, row, 0, &end, error))
            return false;
        while (first < end)
            row += source->lengths[first++].after;
    }
    const char *marker = source->layout.paths[0];
    return !rc_layout_lists_episodes(source->layout.kind) ||
           rc_dataset_list_find(&g->plan.rules.datasets, marker) ||
           rc_fail(error, RC_ERROR_DATA,
                   "%s: %s lists the episodes, and can be renewed only as a dataset of its own",
                   source->tree.file->path, marker);
}

static bool plan_location(group_writer *g, size_t index, rc_error *error) {
    const rc_source_file *source = g->source;
    const rc_dataset_list *datasets = &g->plan.rules.datasets;
    bool ok = rc_output_plan_begin(source, index, &g->arena, &g->plan, error) &&
              (source->locations.list->divider ? plan_flat(g, error)
                                               : rc_output_plan_add(&g->plan, index, error));
    for (size_t d = 0; ok && d < datasets->count; d++)
        ok = keep(g, (planned){&g->plan.outputs[d], datasets->list[d].entry, index}, error);
    for (size_t i = 0; ok && i < datasets->contents.dangling.count; i++)
        rc_job_note(source->job, RC_SUMMARY_DANGLING, datasets->contents.dangling.names[i], 0);
    return ok;
}

static bool leave_out(group_writer *g, size_t location, rc_error *error) {
    const rc_source_file *source = g->source;
    source->lengths[location] = (rc_lengths){0};
    for (size_t i = 0; source->contents && i < source->contents[location].count; i++) {
        rc_output_dataset *output = rc_arena_array(&g->arena, 1, sizeof *output);
        if (!output)
            return rc_fail_memory(error);
        output->array = &source->contents[location].entries[i].array;
        if (!keep(g, (planned){output, NULL, location}, error))
            return false;
    }
    return true;
}

static int compare_planned(const void *a, const void *b) {
    return strcmp(((const planned *)a)->output->array->object,
                  ((const planned *)b)->output->array->object);
}

static bool may_be_empty(const rc_source_file *source, size_t location) {
    const rc_entry *principal =
        source->contents ? rc_contents_principal(&source->contents[location]) : NULL;
    return !principal || principal->array.rows < RC_TELLING_ROWS;
}

static bool plan_all(group_writer *g, size_t first, size_t count, rc_error *error) {
    const rc_source_file *source = g->source;
    const rc_location *locations = source->locations.list;
    /* Without an episode of flat arrays, what lists the episodes would be wrong. */
    bool may_skip = locations->name && !locations->divider;
    for (size_t i = first; i < first + (locations->divider ? 1 : count); i++) {
        /* Only a suspect is looked at, since for numbered names that lists the whole file. */
        bool is_empty =
            may_skip && may_be_empty(source, i) && is_noted_as_empty(source, &locations[i]);
        if (!is_empty && plan_location(g, i, error))
            continue;
        if (!(is_empty ||
              (may_skip && rc_job_skips(source->job, g->out ? locations[i].name : NULL, error))) ||
            !leave_out(g, i, error))
            return false;
    }
    if (g->planned)
        qsort(g->planned, g->count, sizeof *g->planned, compare_planned);
    return true;
}

/* Each dataset takes the whole slabs that a window holds. The next starts where the first has
 * stopped. */
static bool write_flat(group_writer *g, uint64_t weight, rc_error *error) {
    const rc_source_file *source = g->source;
    size_t first = 0, end = 0;
    for (int64_t row = 0, slab = 0; end < source->locations.count;) {
        for (const rc_dataset_writer *f = g->writers; f < g->writers + g->open; f++)
            slab = f->sink.slab_rows > slab ? f->sink.slab_rows : slab;
        size_t before = end;
        int64_t least = INT32_MAX;
        if (!plan_window(g, first, (int32_t)row, row + 2 * slab + source->lengths[first].after,
                         &end, error) ||
            !rc_dataset_writers_run(
                source->job, g->writers, g->open,
                weight / source->locations.count * (end > before ? end - before : 0), error))
            return false;
        for (const rc_dataset_writer *f = g->writers; f < g->writers + g->open; f++)
            least = f->written < least ? f->written : least;
        for (; first < end && row + source->lengths[first].after <= least; first++)
            row += source->lengths[first].after;
    }
    return true;
}

static bool write_open(group_writer *g, bool ok, rc_error *error) {
    rc_job *job = g->source->job;
    uint64_t weight = g->weight * g->open / (g->streams + !g->streams);
    ok = ok && (g->source->locations.list->divider
                    ? write_flat(g, weight, error)
                    : rc_dataset_writers_run(job, g->writers, g->open, weight, error));
    for (rc_dataset_writer *f = g->writers; f < g->writers + g->open; f++) {
        const rc_output_dataset *output = f->output;
        rc_totals own = {output->array->rows, f->sink.rows, .episodes = 1,
                         .hz = rc_output_track_rate(output->segments->tracks)};
        bool has_attributes = f->sink.has_attributes;
        ok = rc_sink_close(&f->sink, ok, error) &&
             (!has_attributes ||
              rc_update_attributes(job, g->out, output->array->object, own, error));
    }
    g->open = 0;
    return ok;
}

static bool open_writer(group_writer *g, const rc_output_dataset *output, rc_error *error) {
    return rc_dataset_writer_open(&g->writers[g->open++], output, g->out, &g->arena, error) &&
           (g->open < OPEN_AT_ONCE || write_open(g, true, error));
}

/* A link might lead to what another episode has, or to nothing in the new file, so none stays. */
static bool visit(void *context, const char *path, rc_node_kind kind, rc_treatment *treatment,
                  rc_error *error) {
    group_writer *g = context;
    planned key = {&(rc_output_dataset){.array = &(rc_array){.object = path}}, NULL, 0};
    const planned *found = kind == RC_NODE_DATASET && g->planned
                               ? bsearch(&key, g->planned, g->count, sizeof key, compare_planned)
                               : NULL;
    bool is_stream = found && found->output->length > 0;
    *treatment = is_stream || (found && !found->entry) ? RC_TREAT_DONE : RC_TREAT_FOLLOW;
    if (!is_stream)
        return kind != RC_NODE_GROUP ||
               rc_names_add(&g->groups, rc_arena_format(&g->arena, "%s", path), &g->arena, error);
    return open_writer(g, found->output, error) &&
           (!has_new_mask(found->output) || open_writer(g, found->output->mask, error));
}

/* The root is left to the file. */
static bool update_metadata(const group_writer *g, size_t first, size_t count, rc_error *error) {
    const rc_source_file *source = g->source;
    const rc_location *location = &source->locations.list[first];
    rc_totals totals = *location->group ? (rc_totals){0} : rc_source_totals(source, "");
    if (*location->group)
        rc_totals_add(&totals, source->lengths[first]);
    bool ok = !*location->group ||
              rc_update_attributes(source->job, g->out, location->group, totals, error);
    for (size_t i = 0; ok && i < g->groups.count; i++)
        ok = rc_update_attributes(source->job, g->out, g->groups.names[i], totals, error);
    for (const planned *one = g->planned; ok && one < g->planned + g->count; one++)
        if (one->output->length == 0 && one->entry)
            ok = rc_update_copied_dataset(source, g->out, one->entry, one->location,
                                          location->divider ? count : 1, error);
    return ok;
}

static bool write_group(rc_source_file *source, size_t first, size_t count,
                        const rc_output_file *out, rc_error *error) {
    const rc_location *location = &source->locations.list[first];
    group_writer g = {source, out,
                      .weight = source->tree.file->version.size / source->locations.count * count};
    bool ok = plan_all(&g, first, count, error);
    if (ok && out && *location->group && source->lengths[first].after == 0)
        ok = rc_output_file_remove(out, location->group, error);
    else if (ok && out)
        ok = write_open(&g, rc_output_file_copy(out, location->group, visit, &g, error), error) &&
             update_metadata(&g, first, count, error);
    rc_arena_free(&g.window);
    rc_arena_free(&g.arena);
    return ok;
}

typedef struct group_tasks {
    rc_source_file *source;
    const rc_output_file *out;
} group_tasks;

static bool write_episode(void *context, int64_t index, rc_error *error) {
    const group_tasks *tasks = context;
    return write_group(tasks->source, (size_t)index, 1, tasks->out, error);
}

bool rc_groups_write(rc_source_file *source, const rc_output_file *out, rc_error *error) {
    size_t count = source->locations.count;
    return *source->locations.list->group
               ? rc_pool_try(source->job->engine->pool, (int32_t)count, write_episode,
                             &(group_tasks){source, out}, NULL, error)
               : write_group(source, 0, count, out, error);
}

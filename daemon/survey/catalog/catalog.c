/* Goes through the files. Episodes are opened one after another until they make a wave, whose
 * inspections run on all threads and are then summed in order. */
#include "daemon/survey/catalog/collector.h"

#include "daemon/base/text.h"
#include "daemon/containers/layouts/metadata.h"
#include "daemon/survey/catalog/divisions.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The store keeps twice as many files open. */
enum { WAVE_FILES = 16, WAVE_EPISODES = 256, WAVE_BYTES = 32 << 20, WAVE_COLUMNS = 1 << 16 };
enum { EPISODES_WITH_FRAMES = 8, PROGRESS_OF_A_FILE = 1 << 20 };

typedef struct visit {
    rc_collector *collector;
    rc_listed_episode *episode;
    rc_inspections inspections;
    const char *principal;
    uint64_t progress;
} visit;

typedef struct walk {
    rc_catalog *catalog;
    rc_store *store;
    rc_pool *pool;
    rc_progress *progress;
    rc_listed_episode **last_link;
    rc_builder wave;
    rc_arena files; /* what the wave's episodes need of their files */
    rc_layout_memory layouts;
    visit visits[WAVE_EPISODES];
    int visit_count, file_count;
    int64_t column_count; /* each has its evidence until the wave ends */
    rc_inspection **inspections;
} walk;

typedef struct open_file {
    int32_t dataset;
    const char *path, *relative;
    rc_tree tree;
    rc_division division;
    rc_inheritance above;
    rc_collector *collector; /* NULL until an episode has been opened */
} open_file;

static bool run_inspection(void *context, int64_t index, rc_error *error) {
    walk *w = context;
    return rc_inspection_run(w->store, w->inspections[index], error);
}

static bool run_wave(walk *w, rc_error *error) {
    const visit *end = w->visits + w->visit_count;
    size_t count = 0;
    for (const visit *v = w->visits; v < end; v++)
        count += v->inspections.count;
    bool ok = (w->inspections = rc_builder_array(&w->wave, count, sizeof(rc_inspection *))) ||
              rc_fail_memory(error);
    count = 0;
    for (const visit *v = w->visits; ok && v < end; v++)
        for (size_t i = 0; i < v->inspections.count; i++)
            w->inspections[count++] = &v->inspections.list[i];
    ok = ok && rc_pool_try(w->pool, (int32_t)count, run_inspection, w, NULL, error);
    for (const visit *v = w->visits; ok && v < end; v++) {
        rc_compare_lengths(&w->wave, v->inspections, v->collector->collection.episode_count,
                           v->episode->length, v->principal);
        rc_collector_add(&w->catalog->builder, v->collector, v->episode, v->inspections);
        w->progress->done += v->progress;
    }
    for (size_t i = 0; i < count; i++) {
        rc_arena_free(&w->inspections[i]->builder.arena);
        rc_evidence_close(w->inspections[i]->profile.evidence);
    }
    rc_arena_free(&w->wave.arena);
    w->visit_count = 0;
    w->column_count = 0;
    return ok && rc_builder_check(&w->wave, error);
}

/* Goes on after a fault in the data. */
static bool note_fault(walk *w, rc_symptom symptom, const char *file, const rc_error *error) {
    rc_builder *builder = &w->catalog->builder;
    if (error->status == RC_ERROR_DATA)
        rc_warnings_add(builder, &w->catalog->faults,
                        (rc_warning){symptom, .text = rc_builder_copy(builder, error->message),
                                     .spot = {file, NULL, -1}});
    return error->status == RC_ERROR_DATA;
}

static bool note_empty(walk *w, const char *file, const rc_location *place, rc_error *error) {
    w->catalog->empty_episodes++;
    rc_error_set(error, RC_ERROR_DATA, "%s: %s has no rows", file,
                 place->name ? place->name : "the file");
    return note_fault(w, RC_SYMPTOM_EMPTY_EPISODE, file, error);
}

static bool list_contents(const open_file *file, const rc_tree *tree, const rc_location *place,
                          rc_contents *contents, rc_error *error) {
    const rc_division *division = &file->division;
    *contents = division->suffixed
                    ? division->suffixed[place - division->places.list]
                    : (rc_contents){division->contents.entries, .count = division->contents.count};
    rc_node_kind kind = RC_NODE_GROUP;
    if (*place->group && !rc_tree_kind(tree, place->group, &kind, error))
        return false;
    if (kind != RC_NODE_GROUP)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s is a link that leads nowhere", file->path,
                       place->group);
    return !*place->group || rc_contents_list(tree, place, (rc_names){0}, contents, error);
}

static void note_dangling(walk *w, const open_file *file, rc_names links) {
    rc_sighting own = {0};
    if (links.count)
        rc_sighting_note(&own, (rc_spot){file->path, links.names[0], -1}, (int64_t)links.count, 0);
    rc_sighting_add(&w->catalog->builder, &file->collector->dangling, &own);
}

static void note_doubt(walk *w, const open_file *file) {
    rc_sighting own = {.detail = file->division.places.doubt};
    if (own.detail)
        rc_sighting_note(&own, (rc_spot){file->path, NULL, -1}, 1, 0);
    rc_sighting_add(&w->catalog->builder, &file->collector->doubted, &own);
}

/* robomimic's loader believes this attribute. */
static void check_stated_length(walk *w, const rc_tree *tree, const rc_location *place,
                                const visit *v) {
    const char *text;
    if (!*place->group || !rc_tree_attribute(tree, place->group, "num_samples", &text, NULL) ||
        !text || strtod(text, NULL) == v->episode->length)
        return;
    rc_sighting own = {.detail = rc_builder_format(
                           &w->wave, "says %.0f where %s has %s", strtod(text, NULL), v->principal,
                           rc_builder_count(&w->wave, v->episode->length, "row"))};
    rc_sighting_note(&own, (rc_spot){v->episode->file, place->group, -1}, 1, 0);
    rc_sighting_add(&w->catalog->builder, &v->collector->miscounted, &own);
}

static bool is_simulated(const rc_tree *tree) {
    rc_array sim;
    return rc_array_open(tree, "", "sim", true, &sim, NULL) && !sim.fault &&
           rc_element_at(sim.values, sim.row.dtype, 0) != 0;
}

static bool join_collection(walk *w, open_file *file, const visit *first, rc_error *error) {
    rc_builder *builder = &w->catalog->builder;
    if (!(file->collector =
              rc_collector_find(w->catalog, &file->division.layout, first->inspections)))
        return rc_fail_memory(error);
    rc_collection *collection = &file->collector->collection;
    if (!collection->principal)
        collection->principal = rc_builder_copy(builder, first->principal);
    rc_builder_add(builder, &collection->files, file->path);
    collection->simulated_files += is_simulated(&file->tree);
    note_doubt(w, file);
    note_dangling(w, file, file->division.contents.dangling);
    rc_error fault;
    return rc_read_splits(builder, &file->tree, file->division.places, file->collector, &fault) ||
           note_fault(w, RC_SYMPTOM_BAD_FILE, file->path, &fault) ||
           rc_fail(error, fault.status, "%s", fault.message);
}

static rc_listed_episode *list_episode(walk *w, const open_file *file, const rc_location *place,
                                       rc_metadata stated, int32_t length) {
    rc_builder *builder = &w->catalog->builder;
    rc_listed_episode *episode = rc_builder_array(builder, 1, sizeof *episode);
    const char *name = rc_location_name(place, file->relative, &w->wave.arena);
    if (!episode || !name)
        return NULL;
    *episode = (rc_listed_episode){file->dataset,
                                   length,
                                   file->path,
                                   rc_builder_copy(builder, name),
                                   rc_builder_copy(builder, stated.task),
                                   stated.hz,
                                   .group = rc_builder_copy(builder, place->group),
                                   .suffix = rc_builder_copy(builder, place->suffix)};
    *w->last_link = episode;
    w->last_link = &episode->next;
    return episode;
}

static bool open_episode(walk *w, open_file *file, const rc_location *place, rc_error *error) {
    rc_tree tree = {w->store, file->tree.file, &w->wave.arena};
    rc_contents contents;
    rc_metadata stated;
    if (!list_contents(file, &tree, place, &contents, error) ||
        !rc_metadata_of_episode(&file->tree, place->group, &file->above, &stated, error))
        return false;
    const rc_entry *principal = rc_contents_principal(&contents);
    /* The first tests spare most episodes another walk. */
    if ((!principal || principal->array.rows < RC_TELLING_ROWS || place->divider) &&
        rc_place_is_empty(&tree, place))
        return note_empty(w, file->path, place, error);
    if (!principal)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s has no dataset whose rows can be read",
                       file->path, place->name ? place->name : "the file");
    visit v = {.principal = principal->name,
               .progress = PROGRESS_OF_A_FILE / file->division.places.count};
    if (!rc_inspections_open(&w->wave, &tree, place, &contents, &v.inspections, error) ||
        (!file->collector && !join_collection(w, file, &v, error)))
        return false;
    v.collector = file->collector;
    v.episode =
        list_episode(w, file, place, stated, place->divider ? place->rows : principal->array.rows);
    if (!v.episode)
        return rc_fail_memory(error);
    for (size_t i = 0; i < v.inspections.count; i++) {
        v.inspections.list[i].wants_frames = v.collector->opened < EPISODES_WITH_FRAMES;
        v.inspections.list[i].episode = v.episode->name;
        w->column_count += v.inspections.list[i].profile.column_count;
    }
    rc_collection *collection = &v.collector->collection;
    bool agrees = v.collector->opened++ == 0 || collection->quaternion == stated.quaternion;
    collection->quaternion = agrees ? stated.quaternion : RC_KIND_PLAIN;
    collection->has_delta_actions |= stated.has_delta_actions;
    note_dangling(w, file, contents.dangling);
    check_stated_length(w, &tree, place, &v);
    w->visits[w->visit_count++] = v;
    return true;
}

static bool visit_division(walk *w, open_file file, rc_error *error) {
    for (size_t i = 0; i < file.division.places.count; i++) {
        if (!open_episode(w, &file, &file.division.places.list[i], error) &&
            !note_fault(w, RC_SYMPTOM_BAD_EPISODE, file.path, error))
            return false;
        if ((w->visit_count == WAVE_EPISODES || w->wave.arena.bytes > WAVE_BYTES ||
             w->column_count > WAVE_COLUMNS) &&
            !run_wave(w, error))
            return false;
    }
    return true;
}

static bool visit_file(walk *w, open_file file, rc_error *error) {
    rc_divisions divisions;
    if (!rc_file_stat(file.path, file.tree.arena, &file.tree.file, error) ||
        !rc_divisions_find(&file.tree, &divisions, error) ||
        !rc_locations_seek_doubt(&file.tree, &divisions.list->layout, NULL, 0, &w->layouts,
                                 &divisions.list->places, error)) {
        w->progress->done += PROGRESS_OF_A_FILE;
        return file.tree.file && rc_place_is_empty(&file.tree, &RC_WHOLE_FILE)
                   ? note_empty(w, file.path, &RC_WHOLE_FILE, error)
                   : note_fault(w, RC_SYMPTOM_BAD_FILE, file.path, error);
    }
    w->progress->total += (divisions.count - 1) * PROGRESS_OF_A_FILE;
    for (size_t i = 0; i < divisions.count; i++) {
        file.division = divisions.list[i];
        if (!visit_division(w, file, error))
            return false;
    }
    if (++w->file_count % WAVE_FILES != 0)
        return true;
    bool ok = run_wave(w, error);
    rc_arena_free(&w->files);
    return ok;
}

static bool visit_paths(walk *w, rc_names paths, const char *folder, rc_error *error) {
    rc_builder *builder = &w->catalog->builder;
    rc_file_list *lists = rc_builder_array(builder, paths.count, sizeof *lists);
    if (!lists)
        return rc_fail_memory(error);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.names[i] + (strncmp(paths.names[i], "./", 2) == 0 ? 2 : 0);
        if (!rc_files_find(folder, getenv("HOME"), strcmp(path, ".") == 0 ? "" : path,
                           &builder->arena, &lists[i], error)) {
            lists[i].paths.count = 0;
            if (!note_fault(w, RC_SYMPTOM_BAD_FILE, paths.names[i], error))
                return false;
        }
        w->progress->total += lists[i].paths.count * PROGRESS_OF_A_FILE;
    }
    for (size_t i = 0; i < paths.count; i++) {
        w->layouts = (rc_layout_memory){0};
        for (size_t j = 0; j < lists[i].paths.count; j++) {
            const char *path = lists[i].paths.names[j];
            open_file file = {(int32_t)i, path, path + lists[i].root_length,
                              .tree = {w->store, NULL, &w->files}};
            if (!visit_file(w, file, error))
                return false;
        }
    }
    return run_wave(w, error);
}

bool rc_catalog_build(rc_names paths, int threads, rc_progress *progress, rc_catalog *catalog,
                      rc_error *error) {
    *catalog = (rc_catalog){0};
    walk w = {.catalog = catalog, .progress = progress, .last_link = &catalog->episodes};
    char *folder = getcwd(NULL, 0);
    bool ok = (folder || rc_file_fail("the working directory", error)) &&
              rc_pool_open(threads, &w.pool, error) && rc_store_open(&w.store, error) &&
              visit_paths(&w, paths, folder, error) && rc_builder_check(&catalog->builder, error);
    for (rc_collection *each = catalog->collections; ok && each; each = each->next) {
        rc_collector_close(&catalog->builder, (rc_collector *)each);
        rc_collector_judge(&catalog->builder, (rc_collector *)each);
    }
    for (rc_collection *each = catalog->collections; each; each = each->next)
        rc_collector_free_evidence((rc_collector *)each);
    rc_store_close(w.store);
    if (w.pool)
        rc_pool_close(w.pool);
    rc_arena_free(&w.wave.arena);
    rc_arena_free(&w.files);
    free(folder);
    return ok && rc_builder_check(&catalog->builder, error);
}

void rc_catalog_free(rc_catalog *catalog) {
    rc_arena_free(&catalog->builder.arena);
}

bool rc_catalog_has_fault(const rc_catalog *catalog) {
    for (const rc_collection *each = catalog->collections; each; each = each->next)
        for (size_t i = 0; i < each->warnings.count; i++)
            if (each->warnings.list[i].symptom == RC_SYMPTOM_UNREADABLE)
                return true;
    return catalog->faults.count > catalog->empty_episodes;
}

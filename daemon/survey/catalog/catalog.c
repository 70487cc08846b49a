/* Goes through the files. Episodes are opened one after another until they make a wave, whose
 * scans run on all threads and are then summed in order. */
#include "daemon/survey/catalog/catalog.h"

#include "daemon/survey/catalog/diagnosis.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The store keeps twice as many files open. */
enum { WAVE_FILES = 16, WAVE_EPISODES = 256, WAVE_BYTES = 32 << 20, WAVE_COLUMNS = 1 << 16 };
enum { EPISODES_WITH_FRAMES = 8, PROGRESS_OF_A_FILE = 1 << 20 };

typedef struct pending_episode {
    rc_collection *collection;
    rc_listed_episode *episode;
    rc_scans scans;
    const char *principal;
    uint64_t progress;
} pending_episode;

typedef struct catalog_walk {
    rc_catalog *catalog;
    rc_store *store;
    rc_pool *pool;
    rc_progress *progress;
    rc_listed_episode **last_link;
    rc_builder wave;
    rc_arena files; /* what the wave's episodes need of their files */
    void *memory;   /* the container's, between the files of one path */
    pending_episode pending[WAVE_EPISODES];
    int pending_count, file_count;
    int64_t column_count; /* each has its evidence until the wave ends */
    rc_scan **scans;
} catalog_walk;

typedef struct catalog_file {
    int32_t dataset;
    const char *path, *relative;
    rc_input input;
    const rc_episode_list *episodes;
    rc_collection *collection; /* NULL until an episode has been opened */
} catalog_file;

static bool run_scan(void *context, int64_t index, rc_error *error) {
    catalog_walk *w = context;
    return rc_scan_run(w->store, w->scans[index], error);
}

static bool run_wave(catalog_walk *w, rc_error *error) {
    const pending_episode *end = w->pending + w->pending_count;
    size_t count = 0;
    for (const pending_episode *p = w->pending; p < end; p++)
        count += p->scans.count;
    bool ok =
        (w->scans = rc_builder_array(&w->wave, count, sizeof(rc_scan *))) || rc_fail_memory(error);
    count = 0;
    for (const pending_episode *p = w->pending; ok && p < end; p++)
        for (size_t i = 0; i < p->scans.count; i++)
            w->scans[count++] = &p->scans.list[i];
    ok = ok && rc_pool_try(w->pool, (int32_t)count, run_scan, w, NULL, error);
    for (const pending_episode *p = w->pending; ok && p < end; p++) {
        rc_scans_compare_lengths(&w->wave, p->scans, p->collection->episode_count,
                                 p->episode->length, p->principal);
        rc_collection_add(&w->catalog->builder, p->collection, p->episode, p->scans);
        w->progress->done += p->progress;
    }
    for (size_t i = 0; i < count; i++) {
        rc_arena_free(&w->scans[i]->builder.arena);
        rc_evidence_close(w->scans[i]->profile.evidence);
    }
    rc_arena_free(&w->wave.arena);
    w->pending_count = 0;
    w->column_count = 0;
    return ok && rc_builder_check(&w->wave, error);
}

/* Goes on after a fault in the data. */
static bool note_fault(catalog_walk *w, rc_warning_kind kind, const char *file,
                       const rc_error *error) {
    rc_builder *builder = &w->catalog->builder;
    if (error->status == RC_ERROR_DATA)
        rc_warnings_add(builder, &w->catalog->faults,
                        (rc_warning){kind, .text = rc_builder_copy(builder, error->message),
                                     .where = {file, NULL, -1}});
    return error->status == RC_ERROR_DATA;
}

static bool note_empty(catalog_walk *w, const char *file, const rc_location *location,
                       rc_error *error) {
    w->catalog->empty_episodes++;
    rc_error_set(error, RC_ERROR_DATA, "%s: %s has no rows", file,
                 location->name ? location->name : "the file");
    return note_fault(w, RC_WARN_EMPTY_EPISODE, file, error);
}

static void note_dangling(catalog_walk *w, const catalog_file *file, rc_names links) {
    if (links.count)
        rc_finding_add(
            &w->catalog->builder, &file->collection->dangling,
            (rc_finding){0, (int64_t)links.count, .where = {file->path, links.names[0], -1}});
}

/* robomimic's loader believes this attribute. */
static void check_stated_length(catalog_walk *w, const rc_input *input, const rc_location *location,
                                const pending_episode *p) {
    const char *text;
    if (!*location->group || !rc_input_attribute(input, location, "num_samples", &text, NULL) ||
        !text || strtod(text, NULL) == p->episode->length)
        return;
    text = rc_builder_format(&w->wave, "says %.0f where %s has %s", strtod(text, NULL),
                             p->principal, rc_builder_count(&w->wave, p->episode->length, "row"));
    rc_finding_add(&w->catalog->builder, &p->collection->miscounted,
                   (rc_finding){1, 1, {p->episode->file, location->group, -1}, 0, text});
}

static bool is_simulated(const rc_input *input) {
    rc_view sim;
    long double value;
    return rc_view_open(input, &RC_WHOLE_FILE, &(rc_source_spec){.path = "@sim"}, &sim, NULL) &&
           sim.array.rows == 1 && sim.row.elements == 1 &&
           rc_view_read_column(input->store, &sim, &value, NULL) && value != 0;
}

static bool join_collection(catalog_walk *w, catalog_file *file, const pending_episode *first,
                            rc_error *error) {
    rc_builder *builder = &w->catalog->builder;
    if (!(file->collection = rc_collection_find(builder, &w->catalog->collections,
                                                &file->episodes->layout, first->scans)))
        return rc_fail_memory(error);
    rc_collection *collection = file->collection;
    if (!collection->principal)
        collection->principal = rc_builder_copy(builder, first->principal);
    rc_builder_add(builder, &collection->files, file->path);
    collection->simulated_files += is_simulated(&file->input);
    const char *doubt = file->episodes->doubt;
    rc_finding_add(builder, &collection->doubted,
                   (rc_finding){0, doubt != NULL, {file->path, NULL, -1}, 0, doubt});
    note_dangling(w, file, file->episodes->dangling);
    rc_error fault;
    return rc_collection_add_splits(builder, collection, &file->input, file->episodes, &fault) ||
           note_fault(w, RC_WARN_BAD_FILE, file->path, &fault) ||
           rc_fail(error, fault.status, "%s", fault.message);
}

static rc_listed_episode *list_episode(catalog_walk *w, const catalog_file *file,
                                       const rc_location *location, rc_metadata metadata,
                                       int32_t length) {
    rc_builder *builder = &w->catalog->builder;
    rc_listed_episode *episode = rc_builder_array(builder, 1, sizeof *episode);
    const char *name = rc_location_name(location, file->relative, &w->wave.arena);
    if (!episode || !name)
        return NULL;
    *episode = (rc_listed_episode){file->dataset,
                                   length,
                                   file->path,
                                   rc_builder_copy(builder, name),
                                   rc_builder_copy(builder, metadata.task),
                                   metadata.hz,
                                   .group = rc_builder_copy(builder, location->group),
                                   .suffix = rc_builder_copy(builder, location->suffix)};
    *w->last_link = episode;
    w->last_link = &episode->next;
    return episode;
}

static bool open_episode(catalog_walk *w, catalog_file *file, size_t index, rc_error *error) {
    const rc_location *location = &file->episodes->locations[index];
    rc_input input = {w->store, file->input.file, &w->wave.arena};
    rc_contents contents;
    rc_metadata metadata;
    if (!rc_container_of(input.file)->arrays(&input, file->episodes, index, &contents, error) ||
        !rc_input_describe(&input, location, &metadata, error))
        return false;
    const rc_entry *principal = rc_contents_principal(&contents);
    /* The first tests spare most episodes another walk. */
    if ((!principal || principal->array.rows < RC_TELLING_ROWS || location->divider) &&
        rc_input_is_empty(&input, location))
        return note_empty(w, file->path, location, error);
    if (!principal)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s has no dataset whose rows can be read",
                       file->path, location->name ? location->name : "the file");
    pending_episode p = {.principal = principal->name,
                         .progress = PROGRESS_OF_A_FILE / file->episodes->count};
    if (!rc_scans_open(&w->wave, &input, location, &contents, &p.scans, error) ||
        (!file->collection && !join_collection(w, file, &p, error)))
        return false;
    p.collection = file->collection;
    p.episode = list_episode(w, file, location, metadata,
                             location->divider ? location->rows : principal->array.rows);
    if (!p.episode)
        return rc_fail_memory(error);
    for (size_t i = 0; i < p.scans.count; i++) {
        p.scans.list[i].wants_frames = p.collection->opened < EPISODES_WITH_FRAMES;
        p.scans.list[i].episode = p.episode->name;
        w->column_count += p.scans.list[i].profile.column_count;
    }
    rc_collection *collection = p.collection;
    bool agrees = p.collection->opened++ == 0 || collection->quaternion == metadata.quaternion;
    collection->quaternion = agrees ? metadata.quaternion : RC_KIND_PLAIN;
    collection->has_delta_actions |= metadata.has_delta_actions;
    note_dangling(w, file, contents.dangling);
    check_stated_length(w, &input, location, &p);
    w->pending[w->pending_count++] = p;
    return true;
}

static bool visit_file(catalog_walk *w, catalog_file file, rc_names sources, rc_error *error) {
    rc_input *input = &file.input;
    rc_episode_query query = {.memory = &w->memory, .sources = sources};
    rc_episode_list list;
    if (!rc_file_stat(file.path, input->arena, &input->file, error) ||
        !rc_container_of(input->file)->episodes(input, query, &list, error)) {
        w->progress->done += PROGRESS_OF_A_FILE;
        return input->file && rc_input_is_empty(input, &RC_WHOLE_FILE)
                   ? note_empty(w, file.path, &RC_WHOLE_FILE, error)
                   : note_fault(w, RC_WARN_BAD_FILE, file.path, error);
    }
    for (file.episodes = &list; file.episodes; file.episodes = file.episodes->next) {
        w->progress->total += file.episodes->next ? PROGRESS_OF_A_FILE : 0;
        file.collection = NULL;
        for (size_t i = 0; i < file.episodes->count; i++) {
            if (!open_episode(w, &file, i, error) &&
                !note_fault(w, RC_WARN_BAD_EPISODE, file.path, error))
                return false;
            bool is_full = w->pending_count == WAVE_EPISODES || w->wave.arena.bytes > WAVE_BYTES ||
                           w->column_count > WAVE_COLUMNS;
            if (is_full && !run_wave(w, error))
                return false;
        }
    }
    if (++w->file_count % WAVE_FILES != 0)
        return true;
    bool ok = run_wave(w, error);
    rc_arena_free(&w->files);
    return ok;
}

static bool visit_paths(catalog_walk *w, rc_names paths, const char *folder, rc_error *error) {
    rc_builder *builder = &w->catalog->builder;
    rc_file_list *lists = rc_builder_array(builder, paths.count, sizeof *lists);
    if (!lists)
        return rc_fail_memory(error);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.names[i] + (strncmp(paths.names[i], "./", 2) == 0 ? 2 : 0);
        if (!rc_files_find(folder, getenv("HOME"), strcmp(path, ".") == 0 ? "" : path,
                           &builder->arena, &lists[i], error)) {
            lists[i].paths.count = 0;
            if (!note_fault(w, RC_WARN_BAD_FILE, paths.names[i], error))
                return false;
        }
        w->progress->total += lists[i].paths.count * PROGRESS_OF_A_FILE;
    }
    for (size_t i = 0; i < paths.count; i++) {
        free(w->memory);
        w->memory = NULL;
        for (size_t j = 0; j < lists[i].paths.count; j++) {
            const char *path = lists[i].paths.names[j];
            catalog_file file = {(int32_t)i, path, path + lists[i].root_length,
                                 .input = {w->store, NULL, &w->files}};
            if (!visit_file(w, file, lists[i].paths, error))
                return false;
        }
    }
    return run_wave(w, error);
}

bool rc_catalog_build(rc_names paths, int threads, rc_progress *progress, rc_catalog *catalog,
                      rc_error *error) {
    *catalog = (rc_catalog){0};
    catalog_walk w = {.catalog = catalog, .progress = progress, .last_link = &catalog->episodes};
    char *folder = getcwd(NULL, 0);
    bool ok = (folder || rc_file_fail("the working directory", error)) &&
              rc_pool_open(threads, &w.pool, error) && rc_store_open(&w.store, error) &&
              visit_paths(&w, paths, folder, error) && rc_builder_check(&catalog->builder, error);
    for (rc_collection *each = catalog->collections; ok && each; each = each->next) {
        rc_collection_close(&catalog->builder, each);
        rc_collection_diagnose(&catalog->builder, each);
    }
    for (rc_collection *each = catalog->collections; each; each = each->next)
        rc_collection_free_evidence(each);
    rc_store_close(w.store);
    if (w.pool)
        rc_pool_close(w.pool);
    rc_arena_free(&w.wave.arena);
    rc_arena_free(&w.files);
    free(w.memory);
    free(folder);
    return ok && rc_builder_check(&catalog->builder, error);
}

void rc_catalog_free(rc_catalog *catalog) {
    rc_arena_free(&catalog->builder.arena);
}

bool rc_catalog_has_fault(const rc_catalog *catalog) {
    for (const rc_collection *each = catalog->collections; each; each = each->next)
        for (size_t i = 0; i < each->warnings.count; i++)
            if (each->warnings.list[i].kind == RC_WARN_UNREADABLE)
                return true;
    return catalog->faults.count > catalog->empty_episodes;
}

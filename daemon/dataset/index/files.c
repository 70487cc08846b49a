#include "daemon/dataset/index/files.h"

#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* On a network's file system each answer takes a round trip. */
enum { FILES_PER_TASK = 64 };

static void read_versions(void *context, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++)
        (void)rc_file_read_version((rc_file *)context + i, NULL);
}

void rc_files_read_versions(const rc_store *store, rc_files files) {
    rc_store_run(store, (int64_t)files.count, FILES_PER_TASK, read_versions, files.list);
}

static uint64_t hash_path(const rc_file *file) {
    return XXH3_64bits(file->path, strlen(file->path));
}

static int compare_hashes(const void *a, const void *b) {
    return memcmp(a, b, sizeof(uint64_t));
}

/* A file that was skipped while its recorder wrote it must stay out once it is finished. So where
 * files may have been skipped, those that gave no episode are listed with their version. */
bool rc_index_listing(const rc_index *index, const rc_spec *spec, rc_arena *arena,
                      rc_bytes *listing, rc_error *error) {
    uint64_t *hashes =
        rc_arena_array(arena, index->listed.count + (size_t)index->episode_count, sizeof *hashes);
    if (!hashes)
        return rc_fail_memory(error);
    size_t count = 0;
    for (const rc_file *file = index->listed.list; count < index->listed.count; file++)
        hashes[count++] =
            spec->skip_bad_episodes ? rc_file_hash(file, hash_path(file)) : hash_path(file);
    for (int32_t i = 0; spec->skip_bad_episodes && i < index->episode_count; i++)
        if (i == 0 || index->episodes[i].file != index->episodes[i - 1].file)
            hashes[count++] = hash_path(index->episodes[i].file);
    qsort(hashes, count, sizeof *hashes, compare_hashes);
    *listing = (rc_bytes){hashes, (uint32_t)(count * sizeof *hashes)};
    return true;
}

static bool is_in(rc_bytes listing, uint64_t hash) {
    return bsearch(&hash, listing.data, listing.size / sizeof hash, sizeof hash, compare_hashes);
}

static void drop_added_files(rc_indexer *indexer) {
    rc_bytes listing = indexer->spec->listing;
    rc_files *listed = &indexer->index->listed;
    listed->count = 0;
    for (int32_t i = 0; i < indexer->spec->item_count; i++) {
        rc_item_files *item = &indexer->items[i];
        rc_names *paths = &item->found.paths;
        const rc_file *file = listed->list + item->first, *end = file + paths->count;
        item->first = listed->count;
        for (paths->count = 0; file < end; file++) {
            uint64_t path = hash_path(file);
            if (is_in(listing, path) || is_in(listing, rc_file_hash(file, path))) {
                paths->names[paths->count++] = file->path;
                listed->list[listed->count++] = *file;
            }
        }
    }
}

bool rc_list_files(rc_indexer *indexer, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    rc_arena *arena = &indexer->index->arena;
    rc_files *listed = &indexer->index->listed;
    if (!(indexer->items =
              rc_arena_array(&indexer->scratch, (size_t)spec->item_count, sizeof(rc_item_files))))
        return rc_fail_memory(error);
    for (int32_t i = 0; i < spec->item_count; i++) {
        rc_item_files *item = &indexer->items[i];
        if (!rc_files_find(spec->base_dir, spec->home, spec->items[i].path, arena, &item->found,
                           error)) {
            rc_error_prefix(error, "%s, line %d", spec->name, spec->items[i].line);
            return false;
        }
        if (item->found.unreached)
            rc_error_set(&indexer->unreached, RC_ERROR_DATA,
                         "%s is a link that leads nowhere, or may not be read; any files below it "
                         "are left out",
                         item->found.unreached);
        item->first = listed->count;
        listed->count += item->found.paths.count;
        if (listed->count > RC_MAX_EPISODES)
            return rc_spec_fail(spec, spec->items[i].line, error, "there are more than %d files",
                                RC_MAX_EPISODES);
    }
    if (!(listed->list = rc_arena_array(arena, listed->count, sizeof *listed->list)))
        return rc_fail_memory(error);
    for (const rc_item_files *item = indexer->items; item < indexer->items + spec->item_count;
         item++)
        for (size_t i = 0; i < item->found.paths.count; i++)
            listed->list[item->first + i].path = item->found.paths.names[i];
    rc_files_read_versions(indexer->store, *listed);
    if (spec->listing.size > 0)
        drop_added_files(indexer);
    return true;
}

static int compare_versions(const void *a, const void *b) {
    const rc_file *x = a, *y = b;
    int order = memcmp(&x->version, &y->version, sizeof x->version);
    return order ? order : rc_natural_compare(x->path, y->path);
}

/* A link such as `latest` in a folder of runs would double their share of the draws unnoticed. */
bool rc_warn_of_repeated_file(const rc_indexer *indexer, const rc_item_files *item,
                              rc_error *error) {
    size_t count = item->found.paths.count;
    if (count < 2)
        return true;
    rc_file *files = malloc(count * sizeof *files);
    if (!files)
        return rc_fail_memory(error);
    memcpy(files, indexer->index->listed.list + item->first, count * sizeof *files);
    qsort(files, count, sizeof *files, compare_versions);
    size_t repeat = 1;
    while (repeat < count &&
           (!files[repeat].version.inode ||
            memcmp(&files[repeat - 1].version, &files[repeat].version, sizeof files->version) != 0))
        repeat++;
    bool ok = repeat == count || rc_warn(indexer->diagnostics, error,
                                         "%s and %s are the same file, so its episodes count twice",
                                         files[repeat - 1].path, files[repeat].path);
    free(files);
    return ok;
}

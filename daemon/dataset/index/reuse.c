/* Takes the episodes from the cache folder, if no file that they came from has changed. */
#include "daemon/dataset/index/indexer.h"

#include "daemon/base/log.h"
#include "daemon/dataset/index/codec.h"
#include "daemon/files/saved.h"

#include <stdlib.h>
#include <string.h>

/* Takes the present version, whose device may differ on another machine. */
static bool renew(rc_files saved, rc_files present) {
    for (size_t i = 0; i < saved.count && saved.count == present.count; i++) {
        if (strcmp(saved.list[i].path, present.list[i].path) != 0 ||
            rc_file_hash(&saved.list[i], 0) != rc_file_hash(&present.list[i], 0))
            return false;
        saved.list[i].version = present.list[i].version;
    }
    return saved.count == present.count;
}

static bool stat_and_renew(const rc_store *store, rc_files saved) {
    rc_files present = {malloc(saved.count * sizeof *saved.list + 1), saved.count};
    if (!present.list)
        return false;
    memcpy(present.list, saved.list, saved.count * sizeof *saved.list);
    rc_files_read_versions(store, present);
    bool is_current = renew(saved, present);
    free(present.list);
    return is_current;
}

/* Into the arena that lasts. Only their places among the files are needed from here on. */
static bool move_items(rc_indexer *indexer, rc_arena *arena) {
    rc_item_files *items = rc_arena_array(arena, (size_t)indexer->spec->item_count, sizeof *items);
    for (int32_t i = 0; items && i < indexer->spec->item_count; i++)
        items[i] = (rc_item_files){.first = indexer->items[i].first,
                                   .found.paths.count = indexer->items[i].found.paths.count};
    indexer->items = items ? items : indexer->items;
    return items != NULL;
}

static bool take_entry(void *context, const uint8_t *bytes, size_t size) {
    rc_indexer *indexer = context;
    rc_index saved;
    if (!rc_index_decode(bytes, size, &saved)) {
        rc_saved_log_unreadable("index");
        return false;
    }
    bool fits = saved.stream_count == indexer->spec->stream_count &&
                saved.episodes[saved.episode_count - 1].item < indexer->spec->item_count &&
                renew(saved.listed, indexer->index->listed) &&
                stat_and_renew(indexer->store, saved.linked) &&
                stat_and_renew(indexer->store, saved.missed) && move_items(indexer, &saved.arena);
    rc_index_free(fits ? indexer->index : &saved);
    if (fits)
        *indexer->index = saved;
    return fits;
}

static void save(const rc_saved *saved, rc_index *index) {
    uint8_t *bytes;
    size_t size;
    if (rc_index_encode(index, &bytes, &size))
        rc_saved_put(saved, bytes, size);
    else
        rc_log("cannot save the index: it cannot be encoded");
    free(bytes);
}

bool rc_index_reuse_or_read(rc_indexer *indexer, rc_error *error) {
    rc_saved saved = {"index", rc_index_key(indexer->spec), take_entry, .context = indexer};
    bool ok = rc_saved_open(&saved, &indexer->progress->cancelled, error);
    if (ok && !saved.found) {
        double start = rc_seconds();
        unsigned transient_faults = rc_file_transient_faults();
        ok = rc_index_read_files(indexer, error);
        /* What was skipped for a fault of the disk may be readable next time. */
        if (ok && (!indexer->has_skipped || rc_file_transient_faults() == transient_faults))
            save(&saved, indexer->index);
        if (ok)
            rc_log("%s: indexed the files in %.2f s", indexer->spec->name, rc_seconds() - start);
    }
    rc_saved_close(&saved);
    return ok;
}

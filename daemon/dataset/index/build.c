#include "daemon/dataset/index/build.h"

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/dataset/index/codec.h"
#include "daemon/dataset/index/files.h"
#include "daemon/dataset/index/idle_settings.h"
#include "daemon/dataset/index/key.h"
#include "daemon/dataset/index/listing.h"
#include "daemon/dataset/index/outliers.h"
#include "daemon/dataset/index/padding.h"
#include "daemon/dataset/index/recognition.h"
#include "daemon/files/saved.h"
#include "daemon/spec/validation.h"
#include "proto/wire.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

static bool note_empty_episodes(rc_indexer *indexer, rc_error *error) {
    int64_t more = indexer->empty_count - 1;
    if (more < 0 || !indexer->first_empty)
        return more < 0 || rc_fail_memory(error);
    if (indexer->index->episode_count == 0 && !indexer->has_skipped)
        return rc_fail(error, RC_ERROR_DATA, "%s%s", indexer->empty_fault.message,
                       more ? "; the other episodes have no rows either" : "");
    return more ? rc_warn(indexer->diagnostics, error,
                          RC_NOTE "%s and %" PRId64 " more have no rows, and so no samples",
                          indexer->first_empty, more)
                : rc_warn(indexer->diagnostics, error, RC_NOTE "%s has no rows, and so no samples",
                          indexer->first_empty);
}

/* A stream with the shape that most of these episodes have, if one has a majority (Boyer and
 * Moore). */
static const rc_view *usual_view(const rc_episode *episodes, int32_t count, int32_t stream) {
    const rc_view *usual = &episodes[0].streams[stream].view;
    for (int32_t i = 1, lead = 1; i < count; i++) {
        const rc_view *own = &episodes[i].streams[stream].view;
        if (lead == 0)
            usual = own;
        lead += rc_row_same_shape(&usual->row, &own->row) ? 1 : -1;
    }
    return usual;
}

typedef struct shape_check {
    const rc_index *index;
    int32_t stream;
    const rc_episode *item_end;
    const rc_view *usual;
} shape_check;

/* Within an entry of `data`. Whether different entries fit one batch is for the outputs to say. */
static bool has_usual_shape(void *context, rc_episode *episode, rc_error *error) {
    shape_check *c = context;
    if (episode == c->item_end) {
        while (c->item_end < c->index->episodes + c->index->episode_count &&
               c->item_end->item == episode->item)
            c->item_end++;
        c->usual = usual_view(episode, (int32_t)(c->item_end - episode), c->stream);
    }
    const rc_view *own = &episode->streams[c->stream].view, *usual = c->usual;
    return rc_row_same_shape(&usual->row, &own->row) ||
           rc_fail(error, RC_ERROR_DATA, "%s: %s has rows of shape %s, but %s: %s has %s",
                   own->array.file->path, own->array.path,
                   rc_shape_text(own->row.shape, own->row.rank).text, usual->array.file->path,
                   usual->array.path, rc_shape_text(usual->row.shape, usual->row.rank).text);
}

static bool read_files(rc_indexer *indexer, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    rc_index *index = indexer->index;
    indexer->accesses.arena = &index->arena;
    rc_access_log_begin(&indexer->accesses);
    bool ok = rc_list_episodes(indexer, error) && rc_access_log_finish(&indexer->accesses, error);
    rc_access_log_begin(NULL);
    if (!ok)
        return false;
    index->linked = indexer->accesses.linked;
    index->missed = indexer->accesses.missed;
    if (!note_empty_episodes(indexer, error) || !rc_indexer_check_any_left(indexer, error))
        return false;
    for (int32_t stream = 0; stream < spec->stream_count; stream++)
        if (!rc_indexer_sift(indexer, has_usual_shape,
                             &(shape_check){index, stream, index->episodes, NULL}, error))
            return false;
    return rc_warn_of_outliers(index, indexer->diagnostics, error);
}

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

static bool take_entry(void *context, const uint8_t *bytes, size_t size) {
    rc_indexer *indexer = context;
    rc_index saved;
    rc_names warnings;
    if (!rc_index_decode(bytes, size, &saved, &warnings)) {
        rc_saved_log_unreadable("index");
        return false;
    }
    bool fits = saved.stream_count == indexer->spec->stream_count &&
                saved.episodes[saved.episode_count - 1].item < indexer->spec->item_count &&
                renew(saved.listed, indexer->index->listed) &&
                stat_and_renew(indexer->store, saved.linked) &&
                stat_and_renew(indexer->store, saved.missed);
    for (size_t i = 0; fits && i < warnings.count; i++)
        fits = rc_warn(indexer->diagnostics, NULL, "%s", warnings.names[i]);
    rc_index_free(fits ? indexer->index : &saved);
    if (fits)
        *indexer->index = saved;
    return fits;
}

static void save(const rc_saved *saved, const rc_indexer *indexer) {
    uint8_t *bytes;
    size_t size;
    if (rc_index_encode(indexer->index, indexer->diagnostics->warnings, &bytes, &size))
        rc_saved_put(saved, bytes, size);
    else
        rc_log("cannot save the index: it cannot be encoded");
    free(bytes);
}

/* From the cache folder, if no file that the episodes came from has changed. */
static bool reuse_or_read(rc_indexer *indexer, rc_error *error) {
    rc_saved saved = {"index", rc_index_key(indexer->spec), take_entry, .context = indexer};
    bool ok = rc_saved_open(&saved, &indexer->progress->cancelled, error);
    if (ok && !saved.found) {
        double start = rc_seconds();
        unsigned transient_faults = rc_file_transient_faults();
        ok = read_files(indexer, error);
        /* What was skipped for a fault of the disk may be readable next time. */
        if (ok && (!indexer->has_skipped || rc_file_transient_faults() == transient_faults))
            save(&saved, indexer);
        if (ok)
            rc_log("%s: indexed the files in %.2f s", indexer->spec->name, rc_seconds() - start);
    }
    rc_saved_close(&saved);
    return ok;
}

static bool count_samples(rc_indexer *indexer, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    rc_index *index = indexer->index;
    for (int32_t i = 0; i < index->episode_count; i++) {
        const rc_episode *episode = &index->episodes[i];
        int32_t numbers[] = {episode->item, episode->anchors.clock.count, episode->first_anchor,
                             episode->samples};
        index->fingerprint = XXH3_64bits_withSeed(numbers, sizeof numbers, index->fingerprint);
        index->fingerprint =
            XXH3_64bits_withSeed(episode->name, strlen(episode->name), index->fingerprint);
        if (episode->kept)
            index->fingerprint = XXH3_64bits_withSeed(
                episode->kept, episode->samples * sizeof *episode->kept, index->fingerprint);
        index->samples += (uint64_t)episode->samples;
    }
    bool is_complete = false;
    for (int32_t i = 0; i < spec->output_count; i++)
        is_complete |= spec->outputs[i].is_complete;
    if (index->samples == 0)
        return rc_spec_fail(spec, spec->anchors.line, error, "%s no sample in any episode",
                            is_complete ? "`complete` leaves" : "skip_first and skip_last leave");
    if (index->samples > RC_MAX_SAMPLES)
        return rc_spec_fail(spec, spec->anchors.line, error, "there are more than 2^39 samples");
    return true;
}

static bool weigh_items(rc_indexer *indexer, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    rc_index *index = indexer->index;
    if (spec->items[0].weight < 0 || rc_spec_is_validation(spec))
        return true;
    double *weights = rc_arena_array(&index->arena, (size_t)spec->item_count, sizeof *weights);
    if (!weights)
        return rc_fail_memory(error);
    index->weights = weights;
    bool any = false;
    for (int32_t i = 0; i < index->episode_count; i++) {
        int32_t item = index->episodes[i].item;
        if (index->episodes[i].samples > 0)
            weights[item] = spec->items[item].weight;
        any |= weights[item] > 0;
    }
    for (int32_t i = 0; i < spec->item_count; i++) {
        const rc_item_spec *item = &spec->items[i];
        if (weights[i] == item->weight)
            continue;
        rc_spec_error(spec, item->line, error, "%s has a weight but no samples%s", item->path,
                      spec->skip_bad_episodes ? " (`bad_episodes: error` would name any fault)"
                                              : "");
        /* A small item may well have no episode on one side of a holdout. */
        if (!any || spec->holdout.fraction == 0 ||
            !rc_warn(indexer->diagnostics, error, "%s in this part of the holdout", error->message))
            return false;
    }
    return true;
}

bool rc_index_build(rc_store *store, const rc_spec *spec, rc_progress *progress, rc_index *index,
                    rc_diagnostics *diagnostics, rc_error *error) {
    *index = (rc_index){.stream_count = spec->stream_count};
    rc_indexer indexer = {.store = store, .spec = spec, .progress = progress, .index = index};
    /* Even unheard, the warnings are saved with the index. */
    rc_diagnostics unheard = {.arena = &indexer.scratch};
    indexer.diagnostics = diagnostics ? diagnostics : &unheard;
    bool ok = rc_list_files(&indexer, error) &&
              (progress->listener ? read_files : reuse_or_read)(&indexer, error) &&
              (indexer.unreached.status == RC_OK ||
               rc_warn(diagnostics, error, "%s", indexer.unreached.message)) &&
              rc_recognise_streams(&indexer, error) && rc_settle_padding(&indexer, error) &&
              rc_check_idle_settings(spec, index, diagnostics, error) &&
              count_samples(&indexer, error) && rc_warn_of_rates(spec, index, diagnostics, error) &&
              weigh_items(&indexer, error);
    /* What is kept open behind a link may be stale by the next time. */
    rc_store_forget(store);
    rc_arena_free(&indexer.scratch);
    if (!ok)
        rc_index_free(index);
    return ok;
}

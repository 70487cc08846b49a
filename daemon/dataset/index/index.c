#include "daemon/dataset/index/sampling.h"

#include "daemon/base/text.h"
#include "daemon/containers/layouts/contents.h"
#include "daemon/spec/validation.h"
#include "proto/wire.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

bool rc_index_warn(rc_index *index, rc_error *error, const char *format, ...) {
    char text[sizeof error->message + 64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return rc_names_add(&index->warnings, rc_arena_format(&index->arena, "%s", text), &index->arena,
                        error);
}

bool rc_indexer_skip(rc_indexer *indexer, const rc_found *what, rc_error *error) {
    const rc_index_listener *listener = indexer->progress->listener;
    if (error->status != RC_ERROR_DATA)
        return false;
    indexer->has_skipped = true;
    if (listener)
        listener->hear(listener->context, what->item, what->file, what->file ? &what->place : NULL,
                       error);
    return listener || (indexer->spec->skip_bad_episodes &&
                        rc_index_warn(indexer->index, error, "skipped %s: %s",
                                      what->file ? what->name : "a file", error->message));
}

bool rc_indexer_passes_over(rc_indexer *indexer, const rc_file *file, const rc_location *place,
                            const rc_error *fault) {
    rc_tree tree = {indexer->store, file, &indexer->index->arena};
    if (fault->status != RC_ERROR_DATA ||
        !rc_access_log_check(&indexer->accesses, rc_place_is_empty(&tree, place), &(rc_error){0}))
        return false;
    if (indexer->empty_count++ == 0) {
        indexer->first_empty = rc_arena_format(tree.arena, "%s: %s", file->path,
                                               place->name ? place->name : "the file");
        indexer->empty_fault = *fault;
    }
    return true;
}

static bool note_empty_episodes(rc_indexer *indexer, rc_error *error) {
    int64_t more = indexer->empty_count - 1;
    if (more < 0 || !indexer->first_empty)
        return more < 0 || rc_fail_memory(error);
    if (indexer->index->episode_count == 0 && !indexer->has_skipped)
        return rc_fail(error, RC_ERROR_DATA, "%s%s", indexer->empty_fault.message,
                       more ? "; the other episodes have no rows either" : "");
    return more ? rc_index_warn(indexer->index, error,
                                RC_NOTE "%s and %" PRId64 " more have no rows, and so no samples",
                                indexer->first_empty, more)
                : rc_index_warn(indexer->index, error, RC_NOTE "%s has no rows, and so no samples",
                                indexer->first_empty);
}

bool rc_indexer_check_size(const rc_indexer *indexer, size_t episodes, rc_error *error) {
    uint64_t more = episodes * (uint64_t)indexer->spec->stream_count * sizeof(rc_stream);
    return indexer->index->arena.bytes + more <= RC_MAX_INDEX_BYTES ||
           rc_spec_fail(indexer->spec, indexer->spec->items[0].line, error,
                        "the index would take more than %s", rc_size_text(RC_MAX_INDEX_BYTES).text);
}

bool rc_indexer_advance(rc_indexer *indexer, rc_error *error) {
    indexer->progress->done++;
    if (!rc_indexer_check_size(indexer, 0, error))
        return false;
    return !indexer->progress->cancelled ||
           rc_fail(error, RC_INTERRUPTED, "the indexing was cancelled");
}

bool rc_indexer_open(rc_indexer *indexer, rc_found_list found, rc_error *error) {
    rc_index *index = indexer->index;
    for (size_t i = 0; i < found.count; i++) {
        rc_episode episode;
        bool ok = rc_open_episode(indexer, &found.episodes[i], &episode, error);
        if (rc_access_log_check(&indexer->accesses, ok, error)) {
            index->episodes = rc_arena_grow(&index->arena, index->episodes,
                                            (size_t)index->episode_count, sizeof episode);
            if (!index->episodes)
                return rc_fail_memory(error);
            index->episodes[index->episode_count++] = episode;
        } else if (!rc_indexer_passes_over(indexer, found.episodes[i].file,
                                           &found.episodes[i].place, error) &&
                   !rc_indexer_skip(indexer, &found.episodes[i], error)) {
            return false;
        }
        if (!rc_indexer_advance(indexer, error))
            return false;
    }
    return true;
}

static bool check_any_left(const rc_indexer *indexer, rc_error *error) {
    rc_names warnings = indexer->index->warnings;
    return indexer->index->episode_count > 0 ||
           rc_fail(error, RC_ERROR_DATA, "%s: no episode is left%s%s", indexer->spec->name,
                   warnings.count ? "; " : "",
                   warnings.count ? warnings.names[warnings.count - 1] : "");
}

bool rc_indexer_sift(rc_indexer *indexer, rc_episode_check *check, void *context, rc_error *error) {
    rc_index *index = indexer->index;
    int32_t kept = 0;
    for (rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        if (check(context, e, error))
            index->episodes[kept++] = *e;
        else if (!rc_indexer_skip(indexer, &(rc_found){e->item, e->file, e->place, .name = e->name},
                                  error))
            return false;
    }
    index->episode_count = kept;
    return check_any_left(indexer, error);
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
            !rc_index_warn(indexer->index, error, "%s in this part of the holdout", error->message))
            return false;
    }
    return true;
}

bool rc_index_read_files(rc_indexer *indexer, rc_error *error) {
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
    if (!note_empty_episodes(indexer, error) || !check_any_left(indexer, error))
        return false;
    for (int32_t stream = 0; stream < spec->stream_count; stream++)
        if (!rc_keep_usual_shape(indexer, stream, error))
            return false;
    return rc_warn_of_outliers(index, error);
}

bool rc_index_build(rc_store *store, const rc_spec *spec, rc_progress *progress, rc_index *index,
                    rc_error *error) {
    *index = (rc_index){.stream_count = spec->stream_count};
    rc_indexer indexer = {.store = store, .spec = spec, .progress = progress, .index = index};
    bool ok =
        rc_list_files(&indexer, error) &&
        (progress->listener ? rc_index_read_files : rc_index_reuse_or_read)(&indexer, error) &&
        (indexer.unreached.status == RC_OK ||
         rc_index_warn(index, error, "%s", indexer.unreached.message)) &&
        rc_recognise_streams(&indexer, error) && rc_settle_padding(&indexer, error) &&
        rc_check_idle_settings(spec, index, error) && count_samples(&indexer, error) &&
        rc_warn_of_rates(spec, index, error) && weigh_items(&indexer, error);
    /* What is kept open behind a link may be stale by the next time. */
    rc_store_forget(store);
    if (!ok)
        rc_index_free(index);
    return ok;
}

void rc_index_free(rc_index *index) {
    rc_arena_free(&index->arena);
    *index = (rc_index){0};
}

#include "daemon/dataset/index/indexer.h"

#include "daemon/base/text.h"

bool rc_indexer_skip(rc_indexer *indexer, const rc_found *what, rc_error *error) {
    const rc_index_listener *listener = indexer->progress->listener;
    if (error->status != RC_ERROR_DATA)
        return false;
    indexer->has_skipped = true;
    if (listener)
        listener->hear(listener->context, what->item, what->file,
                       what->file ? &what->location : NULL, error);
    return listener || (indexer->spec->skip_bad_episodes &&
                        rc_warn(indexer->diagnostics, error, "skipped %s: %s",
                                what->file ? what->name : "a file", error->message));
}

bool rc_indexer_passes_over(rc_indexer *indexer, const rc_file *file, const rc_location *location,
                            const rc_error *fault) {
    rc_input input = {indexer->store, file, &indexer->index->arena};
    if (fault->status != RC_ERROR_DATA ||
        !rc_access_log_check(&indexer->accesses, rc_input_is_empty(&input, location),
                             &(rc_error){0}))
        return false;
    if (indexer->empty_count++ == 0) {
        indexer->first_empty = rc_arena_format(input.arena, "%s: %s", file->path,
                                               location->name ? location->name : "the file");
        indexer->empty_fault = *fault;
    }
    return true;
}

bool rc_indexer_check_size(const rc_indexer *indexer, size_t episodes, rc_error *error) {
    uint64_t more = episodes * (uint64_t)indexer->spec->stream_count * sizeof(rc_stream);
    return indexer->index->arena.bytes + more <= RC_MAX_INDEX_BYTES ||
           rc_spec_fail(indexer->spec, indexer->spec->items[0].line, error,
                        "the index would take more than %s", rc_size_text(RC_MAX_INDEX_BYTES).text);
}

bool rc_indexer_goes_on(const rc_indexer *indexer, rc_error *error) {
    return !indexer->progress->cancelled ||
           rc_fail(error, RC_INTERRUPTED, "the indexing was cancelled");
}

bool rc_indexer_advance(rc_indexer *indexer, rc_error *error) {
    indexer->progress->done++;
    return rc_indexer_check_size(indexer, 0, error) && rc_indexer_goes_on(indexer, error);
}

bool rc_indexer_check_any_left(const rc_indexer *indexer, rc_error *error) {
    rc_names warnings = indexer->diagnostics->warnings;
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
        else if (!rc_indexer_skip(
                     indexer, &(rc_found){e->item, e->file, e->location, .name = e->name}, error))
            return false;
    }
    index->episode_count = kept;
    return rc_indexer_check_any_left(indexer, error);
}

#include "daemon/dataset/indexer.h"

#include "daemon/base/text.h"
#include "proto/wire.h"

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

bool rc_indexer_skip(rc_indexer *indexer, const char *what, rc_error *error) {
    return indexer->spec->skip_bad_episodes && error->status == RC_ERROR_DATA &&
           rc_index_warn(indexer->index, error, "skipped %s: %s", what, error->message);
}

bool rc_indexer_advance(rc_indexer *indexer, rc_error *error) {
    indexer->progress->done++;
    return !indexer->progress->cancelled ||
           rc_fail(error, RC_INTERRUPTED, "the indexing was cancelled");
}

static bool open_episodes(rc_indexer *indexer, rc_found_list found, rc_error *error) {
    rc_index *index = indexer->index;
    index->episodes = rc_arena_array(&index->arena, found.count, sizeof *index->episodes);
    if (!index->episodes)
        return rc_fail_memory(error);
    for (size_t i = 0; i < found.count; i++) {
        rc_episode *episode = &index->episodes[index->episode_count];
        if (rc_open_episode(indexer, &found.episodes[i], episode, error))
            index->episode_count++;
        else if (!rc_indexer_skip(indexer, found.episodes[i].name, error))
            return false;
        if (!rc_indexer_advance(indexer, error))
            return false;
    }
    return true;
}

static bool same_shape(const rc_stream *a, const rc_stream *b) {
    const rc_row_type *x = &a->view.row, *y = &b->view.row;
    return x->rank == y->rank && memcmp(x->shape, y->shape, x->rank * sizeof *x->shape) == 0;
}

/* A stream with the shape that most episodes have, if one has a majority (Boyer and Moore). */
static const rc_stream *usual_stream(const rc_index *index, int32_t stream) {
    const rc_stream *usual = &index->episodes[0].streams[stream];
    for (int32_t i = 1, lead = 1; i < index->episode_count; i++) {
        const rc_stream *own = &index->episodes[i].streams[stream];
        if (lead == 0)
            usual = own;
        lead += same_shape(usual, own) ? 1 : -1;
    }
    return usual;
}

static bool keep_usual_shape(rc_indexer *indexer, int32_t stream, rc_error *error) {
    rc_index *index = indexer->index;
    const rc_stream *usual = usual_stream(index, stream);
    int32_t count = index->episode_count;
    index->episode_count = 0;
    for (int32_t i = 0; i < count; i++) {
        const rc_view *own = &index->episodes[i].streams[stream].view, *other = &usual->view;
        if (same_shape(usual, &index->episodes[i].streams[stream])) {
            index->episodes[index->episode_count++] = index->episodes[i];
            continue;
        }
        rc_error_set(error, RC_ERROR_DATA, "%s: %s has rows of shape %s, but %s: %s has %s",
                     own->array.file->path, own->array.path,
                     rc_shape_text(own->row.shape, own->row.rank).text, other->array.file->path,
                     other->array.path, rc_shape_text(other->row.shape, other->row.rank).text);
        if (!rc_indexer_skip(indexer, index->episodes[i].name, error))
            return false;
    }
    return true;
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
        index->samples += (uint64_t)episode->samples;
    }
    if (index->samples == 0)
        return rc_spec_fail(spec, spec->anchors.line, error,
                            "skip_first and skip_last leave no sample in any episode");
    if (index->samples > RC_MAX_SAMPLES)
        return rc_spec_fail(spec, spec->anchors.line, error, "there are more than 2^39 samples");
    return true;
}

static bool weigh_items(rc_indexer *indexer, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    rc_index *index = indexer->index;
    if (spec->items[0].weight < 0)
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
        rc_spec_error(spec, item->line, error, "%s has a weight but no samples", item->path);
        /* A small item may well have no episode on one side of a holdout. */
        if (!any || spec->holdout.fraction == 0 ||
            !rc_index_warn(indexer->index, error, "%s in this part of the holdout", error->message))
            return false;
    }
    return true;
}

static bool build(rc_indexer *indexer, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    rc_index *index = indexer->index;
    if (spec->unused) {
        rc_spec_error(spec, spec->unused->line, error,
                      "no output or anchor names the stream '%s', so its settings do nothing",
                      spec->unused->name);
        if (!rc_index_warn(index, error, "%s", error->message))
            return false;
    }
    rc_found_list found;
    if (!rc_list_episodes(indexer, &found, error) || !open_episodes(indexer, found, error))
        return false;
    if (index->episode_count == 0)
        return rc_fail(error, RC_ERROR_DATA, "%s: no episode is left%s%s", spec->name,
                       index->warnings.count ? "; " : "",
                       index->warnings.count ? index->warnings.names[index->warnings.count - 1]
                                             : "");
    for (int32_t stream = 0; stream < spec->stream_count; stream++)
        if (!keep_usual_shape(indexer, stream, error))
            return false;
    return count_samples(indexer, error) && weigh_items(indexer, error);
}

bool rc_index_build(rc_store *store, const rc_spec *spec, rc_progress *progress, rc_index *index,
                    rc_error *error) {
    *index = (rc_index){0};
    rc_indexer indexer = {.store = store, .spec = spec, .progress = progress, .index = index};
    /* A file that is kept open could lend stale contents to an external link that leads to it. */
    rc_store_forget(store);
    bool ok = build(&indexer, error);
    rc_store_forget(store);
    if (!ok)
        rc_index_free(index);
    return ok;
}

void rc_index_free(rc_index *index) {
    rc_arena_free(&index->arena);
    *index = (rc_index){0};
}

bool rc_stream_read(rc_store *store, const rc_stream *stream, rc_rows rows, void *out,
                    rc_error *error) {
    const int32_t *file_rows = stream->timeline.file_rows;
    if (!file_rows)
        return rc_view_read(store, &stream->view, rows, out, error);
    int32_t *list = malloc((size_t)rows.count * sizeof *list);
    if (!list)
        return rc_fail_memory(error);
    for (int32_t i = 0; i < rows.count; i++)
        list[i] = file_rows[rc_rows_at(rows, i)];
    bool ok = rc_view_read(store, &stream->view, (rc_rows){list, 0, rows.count}, out, error);
    free(list);
    return ok;
}

/* Keeps the episodes on the spec's side of its holdout. */
#include "daemon/dataset/index/indexer.h"

#include "daemon/sampler/holdout.h"

#include <stdlib.h>
#include <string.h>

static int compare_places(const void *a, const void *b) {
    const rc_found *x = a, *y = b;
    int order = memcmp(&x->file->version, &y->file->version, sizeof x->file->version);
    order = order ? order : strcmp(x->place.group, y->place.group);
    return order ? order
                 : strcmp(x->place.name ? x->place.name : "", y->place.name ? y->place.name : "");
}

/* An episode that is listed twice could land on both sides. */
static bool check_distinct(rc_indexer *indexer, const rc_found_list *list, rc_error *error) {
    rc_found *sorted = rc_arena_array(&indexer->index->arena, list->count, sizeof *sorted);
    if (!sorted)
        return rc_fail_memory(error);
    memcpy(sorted, list->episodes, list->count * sizeof *sorted);
    qsort(sorted, list->count, sizeof *sorted, compare_places);
    for (size_t i = 1; i < list->count; i++)
        if (compare_places(&sorted[i - 1], &sorted[i]) == 0)
            return rc_spec_fail(indexer->spec, indexer->spec->holdout.line, error,
                                "holdout needs each episode once, but data lists %s in %s twice",
                                sorted[i].name, sorted[i].file->path);
    return true;
}

/* Before any episode is opened, so that specs with different outputs still split alike. */
bool rc_apply_holdout(rc_indexer *indexer, rc_found_list *list, rc_error *error) {
    const rc_holdout_spec *holdout = &indexer->spec->holdout;
    size_t count = list->count;
    if (count < 2)
        return rc_spec_fail(indexer->spec, holdout->line, error,
                            "holdout needs at least 2 episodes, and there are %zu", count);
    rc_holdout_entry *entries = rc_arena_array(&indexer->index->arena, count, sizeof *entries);
    bool *validation = rc_arena_array(&indexer->index->arena, count, sizeof *validation);
    if (!entries || !validation)
        return rc_fail_memory(error);
    if (!check_distinct(indexer, list, error))
        return false;
    for (size_t i = 0; i < count; i++)
        entries[i] = (rc_holdout_entry){list->episodes[i].item, (int32_t)i,
                                        .identity = list->episodes[i].identity};
    rc_holdout_mark(entries, (int32_t)count, holdout->fraction, holdout->seed);
    for (size_t i = 0; i < count; i++)
        validation[entries[i].index] = entries[i].validation;
    list->count = 0;
    for (size_t i = 0; i < count; i++)
        if (validation[i] == holdout->validation)
            list->episodes[list->count++] = list->episodes[i];
    indexer->progress->total -= count - list->count;
    return true;
}

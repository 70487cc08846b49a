/* Keeps the episodes on the spec's side of its holdout. */
#include "daemon/dataset/index/indexer.h"

#include "daemon/sampler/holdout.h"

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
    if (!rc_refuse_duplicates(indexer, list, error))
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

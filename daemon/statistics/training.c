#include "daemon/statistics/training.h"

#include "daemon/base/text.h"
#include "daemon/dataset/index/build.h"
#include "daemon/spec/validation.h"

#define ASK_FOR_STATS                                                                              \
    "give the training run's statistics as `stats`, in the spec or as the loader's argument"

/* Sets `first` to the first entry whose split is replaced, if there is one. */
static bool match_spec(rc_training *t, const rc_item_spec **first, rc_error *error) {
    const rc_spec *spec = t->own->spec;
    rc_item_spec *items = rc_arena_array(&t->arena, (size_t)spec->item_count, sizeof *items);
    if (!items)
        return rc_fail_memory(error);
    t->spec = *spec;
    t->spec.items = items;
    t->spec.holdout.validation = false;
    for (int32_t i = 0; i < spec->item_count; i++) {
        const rc_item_spec *item = &spec->items[i];
        items[i] = *item;
        if (item->stats && t->keeps_own_files)
            continue;
        if (!item->split && !spec->holdout.validation)
            return rc_spec_fail(spec, item->line, error,
                                "this spec is for validation, but %s has no split to match with a "
                                "train split; " ASK_FOR_STATS,
                                item->path);
        if (!rc_split_is_validation(item->split))
            continue;
        *first = *first ? *first : item;
        if (!(items[i].split = rc_matching_train_split(item->split, &t->arena)))
            return rc_fail_memory(error);
    }
    return true;
}

/* Without a listener, so that `check` fails where a loader would. */
static bool build_index(rc_training *t, rc_statistics_tools tools, rc_error *error) {
    const rc_index_listener *listener = tools.progress->listener;
    tools.progress->listener = NULL;
    tools.progress->done = 0;
    tools.progress->total = 0;
    rc_index_free(&t->index);
    bool ok = rc_index_build(tools.store, &t->spec, tools.progress, &t->index, NULL, error);
    tools.progress->listener = listener;
    return ok;
}

static bool open_plans(rc_training *t, rc_statistics_tools tools, rc_error *error) {
    const rc_spec *spec = t->own->spec;
    const rc_item_spec *first = NULL;
    rc_transform_plans opened;
    if (!match_spec(t, &first, error))
        return false;
    if (build_index(t, tools, error) &&
        rc_transform_plans_open(&t->spec, &t->index, &t->arena, &opened, error)) {
        t->plans = opened;
        return true;
    }
    if (first && (error->status == RC_ERROR_DATA || error->status == RC_ERROR_SPEC))
        rc_spec_error(
            spec, first->line, error,
            "the split '%s' takes the statistics of '%s', which cannot be opened, so " ASK_FOR_STATS
            ": %s",
            first->split, t->spec.items[first - spec->items].split, error->message);
    return false;
}

bool rc_training_plans(rc_training *t, rc_statistics_tools tools, rc_transform_plans **plans,
                       rc_error *error) {
    bool is_validation = rc_spec_is_validation(t->own->spec);
    *plans = is_validation ? &t->plans : t->own;
    return !is_validation || t->plans.spec || open_plans(t, tools, error);
}

bool rc_training_repeats(const rc_training *t, int32_t item) {
    const rc_item_spec *own = t->own->spec->items, *matched = t->spec.items;
    for (int32_t i = 0; matched && !own[item].select && i < item; i++)
        if (!own[i].select && rc_same_text(own[i].path, own[item].path) &&
            !rc_same_text(own[i].split, own[item].split) && rc_split_is_validation(own[i].split) &&
            rc_split_is_validation(own[item].split) &&
            rc_same_text(matched[i].split, matched[item].split))
            return true;
    return false;
}

void rc_training_free(rc_training *t) {
    rc_index_free(&t->index);
    rc_arena_free(&t->arena);
}

/* robomimic's splits: lists of episodes' names under mask/. */
#include "daemon/survey/catalog/collector.h"

#include "daemon/containers/layouts/conventions.h"
#include "daemon/spec/validation.h"

#include <string.h>

static void count_split(rc_builder *builder, rc_collection *collection, const char *name,
                        size_t members) {
    size_t at = 0;
    while (at < collection->split_count && strcmp(collection->splits[at].name, name) != 0)
        at++;
    if (at == collection->split_count) {
        rc_split *splits = rc_builder_grow(builder, collection->splits, at, sizeof *splits);
        if (!splits)
            return;
        collection->splits = splits;
        splits[collection->split_count++] = (rc_split){rc_builder_copy(builder, name), 0};
    }
    collection->splits[at].episodes += (int64_t)members;
}

/* Notes the members that are in `others`, or with `inside` false those that are not. */
static void note_members(rc_builder *builder, rc_spot spot, rc_names members, rc_names others,
                         bool inside, rc_sighting *total) {
    rc_sighting own = {0};
    for (size_t row = 0; row < members.count; row++) {
        if (rc_names_contain(others, members.names[row]) != inside)
            continue;
        spot.row = (int32_t)row;
        own.detail = own.times ? own.detail : members.names[row];
        rc_sighting_note(&own, spot, 1, 0);
    }
    rc_sighting_add(builder, total, &own);
}

bool rc_read_splits(rc_builder *builder, const rc_tree *tree, rc_locations places,
                    rc_collector *collector, rc_error *error) {
    rc_node_kind kind;
    rc_names splits = {0}, episodes = {0}, train = {0};
    if (!rc_tree_kind(tree, RC_SPLITS_GROUP, &kind, error) ||
        (kind == RC_NODE_GROUP && !rc_tree_list(tree, RC_SPLITS_GROUP, false, &splits, error)))
        return false;
    for (size_t i = 0; splits.count && i < places.count; i++)
        if (places.list[i].name &&
            !rc_names_add(&episodes, places.list[i].name, tree->arena, error))
            return false;
    rc_names_sort(episodes);
    if (rc_names_contain(splits, "train") &&
        rc_tree_strings(tree, RC_SPLITS_GROUP "/train", &train, NULL))
        rc_names_sort(train);
    for (size_t i = 0; i < splits.count; i++) {
        const char *name = splits.names[i];
        rc_spot spot = {tree->file->path, rc_tree_join(tree, RC_SPLITS_GROUP, name), -1};
        rc_names members;
        if (!spot.dataset)
            return rc_fail_memory(error);
        /* What is no list of names is no split: `mask` may as well hold segmentations. */
        if (!rc_tree_strings(tree, spot.dataset, &members, NULL))
            continue;
        count_split(builder, &collector->collection, name, members.count);
        note_members(builder, spot, members, episodes, false, &collector->strange_split);
        if (rc_split_is_validation(name) && !strchr(name, '_'))
            note_members(builder, spot, members, train, true, &collector->shared_split);
    }
    return true;
}

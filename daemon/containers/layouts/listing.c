#include "daemon/containers/layouts/listing.h"

#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/containers/layouts/layout.h"
#include "daemon/containers/layouts/metadata.h"

#include <stdlib.h>

/* The `details` of a list. */
typedef struct shared_contents {
    rc_contents all;       /* of all its episodes together; empty where they are groups */
    rc_contents *suffixed; /* of each episode, where those are suffixes; otherwise NULL */
} shared_contents;

static bool fail_without_split(const rc_tree *tree, const char *split, rc_error *error) {
    rc_names splits = {0};
    rc_tree_list(tree, RC_SPLITS_GROUP, false, &splits, NULL);
    if (splits.count == 0)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s has no splits (mask/%s); `holdout` makes one from any dataset",
                       tree->file->path, split);
    const char *nearest = rc_nearest_word(split, splits.names, splits.count);
    return nearest
               ? rc_fail(error, RC_ERROR_DATA, "%s has no split mask/%s; did you mean '%s'?",
                         tree->file->path, split, nearest)
               : rc_fail(error, RC_ERROR_DATA, "%s has no split mask/%s; it has %s",
                         tree->file->path, split, rc_choices_text(splits.names, splits.count).text);
}

static bool read_split(const rc_tree *tree, const char *split, rc_locations locations,
                       rc_names *members, rc_error *error) {
    const char *path = rc_tree_join(tree, RC_SPLITS_GROUP, split);
    rc_node_kind kind;
    if (!path)
        return rc_fail_memory(error);
    if (!rc_tree_kind(tree, path, &kind, error))
        return false;
    if (kind != RC_NODE_DATASET)
        return fail_without_split(tree, split, error);
    if (!rc_tree_strings(tree, path, members, error))
        return false;
    rc_names present = {0};
    for (size_t i = 0; i < locations.count; i++)
        if (locations.list[i].name &&
            !rc_names_add(&present, locations.list[i].name, tree->arena, error))
            return false;
    rc_names_sort(present);
    for (size_t row = 0; row < members->count; row++)
        if (!rc_names_contain(present, members->names[row]))
            return rc_fail(error, RC_ERROR_DATA, "%s: %s: row %zu names '%s', which is no episode",
                           tree->file->path, path, row, members->names[row]);
    rc_names_sort(*members);
    return true;
}

bool rc_layouts_list_splits(const rc_tree *tree, rc_split_lists *splits, rc_error *error) {
    rc_node_kind kind;
    rc_names names = {0};
    if (!rc_tree_kind(tree, RC_SPLITS_GROUP, &kind, error) ||
        (kind == RC_NODE_GROUP && !rc_tree_list(tree, RC_SPLITS_GROUP, false, &names, error)))
        return false;
    *splits = (rc_split_lists){rc_arena_array(tree->arena, names.count, sizeof *splits->list), 0};
    for (size_t i = 0; i < names.count; i++) {
        rc_split_list own = {names.names[i],
                             .path = rc_tree_join(tree, RC_SPLITS_GROUP, names.names[i])};
        if (!own.path || !splits->list)
            return rc_fail_memory(error);
        /* What is no list of names is no split: `mask` may as well hold segmentations. */
        if (rc_tree_strings(tree, own.path, &own.members, NULL))
            splits->list[splits->count++] = own;
    }
    return true;
}

/* Siblings share what the groups above them state. */
static bool inherit(const rc_tree *tree, rc_locations locations, rc_error *error) {
    rc_inheritance above = {0};
    rc_metadata *shared = NULL;
    for (rc_location *own = locations.list; own < locations.list + locations.count; own++) {
        const char *parent = above.parent;
        if (!rc_metadata_above(tree, own->group, &above, error))
            return false;
        if (above.parent != parent && (shared = rc_arena_array(tree->arena, 1, sizeof *shared)))
            *shared = above.metadata;
        if (!(own->inherited = shared))
            return rc_fail_memory(error);
    }
    return true;
}

static bool list_for_spec(const rc_tree *tree, rc_episode_query query, rc_episode_list *list,
                          rc_locations *locations, rc_error *error) {
    const rc_item_spec *item = query.item;
    size_t count = (size_t)query.stream_count;
    list->layout = item->layout;
    if (!rc_layout_of_streams(tree, &list->layout, item->streams, count, locations, error))
        return false;
    return !query.memory ||
           (rc_locations_seek_doubt(tree, &list->layout, item->streams, count, *query.memory,
                                    locations, error) &&
            rc_locations_refuse_doubt(tree, *locations, error) &&
            (!item->split || read_split(tree, item->split, *locations, &list->split, error)));
}

/* Moves the datasets of this length from the first list to the other. */
static bool hand_over(rc_contents *from, int32_t rows, rc_contents *to, rc_arena *arena,
                      rc_error *error) {
    if (!(to->entries = rc_arena_array(arena, from->count, sizeof *to->entries)))
        return rc_fail_memory(error);
    size_t kept = 0;
    for (size_t i = 0; i < from->count; i++) {
        rc_entry entry = from->entries[i];
        *(entry.array.rows == rows ? &to->entries[to->count++] : &from->entries[kept++]) = entry;
    }
    from->count = kept;
    return true;
}

/* A file has one layout, unless its tables have markers of their own, as Flydra's have. */
static bool divide_tables(const rc_tree *tree, int32_t all_rows, rc_contents *rest,
                          rc_episode_list *last, rc_error *error) {
    /* From the end, since entries leave the list. */
    for (size_t i = rest->count; i-- > 0;) {
        if (i >= rest->count)
            continue;
        rc_entry table = rest->entries[i];
        rc_layout_spec layout = {0};
        rc_locations own;
        if (table.array.holds != RC_HOLDS_TABLE || table.array.rows == all_rows ||
            !rc_layout_episodes(tree, &layout, table.name, &own, NULL) ||
            own.list->all_rows != table.array.rows || !own.list->divider)
            continue;
        rc_episode_list *next = rc_arena_array(tree->arena, 1, sizeof *next);
        shared_contents *shared = rc_arena_array(tree->arena, 1, sizeof *shared);
        if (!next || !shared)
            return rc_fail_memory(error);
        *next = (rc_episode_list){own.list, own.count, .layout = layout, .doubt = own.doubt,
                                  .details = shared};
        last->next = next;
        last = next;
        if (!hand_over(rest, table.array.rows, &shared->all, tree->arena, error) ||
            !inherit(tree, own, error))
            return false;
    }
    return true;
}

static bool list_unaided(const rc_tree *tree, rc_layout_memory *memory, rc_episode_list *list,
                         rc_locations *locations, rc_error *error) {
    shared_contents *shared = rc_arena_array(tree->arena, 1, sizeof *shared);
    if (!(list->details = shared))
        return rc_fail_memory(error);
    if (!rc_layout_episodes(tree, &list->layout, NULL, locations, error))
        return false;
    const rc_location *first = locations->list;
    bool ok =
        (*first->group ||
         rc_contents_list(tree, &RC_WHOLE_FILE, (rc_names){0}, &shared->all, error)) &&
        (!*first->suffix ||
         rc_contents_by_suffix(&shared->all, *locations, tree->arena, &shared->suffixed, error)) &&
        (!first->divider || divide_tables(tree, first->all_rows, &shared->all, list, error)) &&
        rc_locations_seek_doubt(tree, &list->layout, NULL, 0, memory, locations, error);
    list->dangling = shared->all.dangling;
    return ok;
}

bool rc_layouts_list_episodes(const rc_tree *tree, rc_episode_query query, rc_episode_list *list,
                              rc_error *error) {
    rc_locations locations = {0};
    *list = (rc_episode_list){0};
    rc_layout_memory *memory = NULL;
    if (query.memory) {
        if (!*query.memory && !(*query.memory = calloc(1, sizeof *memory)))
            return rc_fail_memory(error);
        memory = *query.memory;
        memory->files = query.sources;
    }
    bool ok = query.item ? list_for_spec(tree, query, list, &locations, error)
                         : list_unaided(tree, memory, list, &locations, error);
    list->locations = locations.list;
    list->count = locations.count;
    list->doubt = locations.doubt;
    return ok && (!query.memory || inherit(tree, locations, error));
}

bool rc_layouts_list_arrays(const rc_tree *tree, const rc_episode_list *list, size_t index,
                            rc_contents *contents, rc_error *error) {
    const shared_contents *shared = list->details;
    const rc_location *location = &list->locations[index];
    if (!*location->group) {
        *contents = shared->suffixed
                        ? shared->suffixed[index]
                        : (rc_contents){shared->all.entries, .count = shared->all.count};
        return true;
    }
    rc_node_kind kind;
    if (!rc_tree_kind(tree, location->group, &kind, error))
        return false;
    return kind == RC_NODE_GROUP
               ? rc_contents_list(tree, location, (rc_names){0}, contents, error)
               : rc_fail(error, RC_ERROR_DATA, "%s: %s is a link that leads nowhere",
                         tree->file->path, location->group);
}

bool rc_layouts_locate(const rc_tree *tree, const rc_location *location,
                       const rc_source_spec *source, rc_array *array, const char **field,
                       rc_error *error) {
    rc_address address;
    if (!rc_location_find(tree, location, source->path, &address, error))
        return false;
    bool whole = source->constant == RC_CONSTANT_WHOLE ||
                 (source->constant == RC_CONSTANT_DEFAULT && address.attribute);
    *field = address.field;
    return rc_array_open(tree, address.object, address.attribute, whole, array, error) &&
           (array->fault || rc_location_narrow(location, array, error));
}

bool rc_layouts_locate_marks(const rc_tree *tree, const rc_location *location,
                             const rc_array *array, rc_array *marks, rc_error *error) {
    const char *path = rc_marks_path(location, array->object, tree->arena);
    rc_node_kind kind;
    if (!path)
        return rc_fail_memory(error);
    return rc_tree_kind(tree, path, &kind, error) &&
           (kind != RC_NODE_DATASET || rc_array_open(tree, path, NULL, false, marks, error));
}

bool rc_layouts_describe(const rc_tree *tree, const rc_location *location, rc_metadata *metadata,
                         rc_error *error) {
    metadata->samples = 0;
    return !*location->group || rc_metadata_read(tree, location->group, metadata, error);
}

bool rc_layouts_attribute(const rc_tree *tree, const rc_location *location, const char *name,
                          const char **text, rc_error *error) {
    return rc_tree_attribute(tree, location->group, name, text, error);
}

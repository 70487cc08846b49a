#include "daemon/dataset/index/indexer.h"

#include "daemon/base/text.h"
#include "daemon/dataset/conventions.h"
#include "daemon/dataset/hdf5/library.h"
#include "daemon/dataset/layout.h"
#include "daemon/sampler/holdout.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* On a network's file system each answer takes a round trip. */
enum { LOOKS_A_TASK = 64 };

static void look_at(void *context, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++)
        (void)rc_file_look((rc_file *)context + i, NULL);
}

void rc_files_look(const rc_store *store, rc_files files) {
    rc_store_run(store, (int64_t)files.count, LOOKS_A_TASK, look_at, files.list);
}

bool rc_list_files(rc_indexer *indexer, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    rc_arena *arena = &indexer->index->arena;
    rc_files *listed = &indexer->index->listed;
    if (!(indexer->items = rc_arena_array(arena, (size_t)spec->item_count, sizeof(rc_item_files))))
        return rc_fail_memory(error);
    for (int32_t i = 0; i < spec->item_count; i++) {
        rc_item_files *item = &indexer->items[i];
        if (!rc_files_find(spec->base_dir, spec->items[i].path, arena, &item->found, error)) {
            rc_error_prefix(error, "%s, line %d", spec->name, spec->items[i].line);
            return false;
        }
        item->first = listed->count;
        listed->count += item->found.paths.count;
        if (listed->count > RC_MAX_EPISODES)
            return rc_spec_fail(spec, spec->items[i].line, error, "there are more than %d files",
                                RC_MAX_EPISODES);
    }
    if (!(listed->list = rc_arena_array(arena, listed->count, sizeof *listed->list)))
        return rc_fail_memory(error);
    for (const rc_item_files *item = indexer->items; item < indexer->items + spec->item_count;
         item++)
        for (size_t i = 0; i < item->found.paths.count; i++)
            listed->list[item->first + i].path = item->found.paths.names[i];
    rc_files_look(indexer->store, *listed);
    return true;
}

/* The state of listing one entry of `data`. */
typedef struct item_listing {
    int32_t index;
    const rc_item_spec *spec;
    int64_t seen;     /* episodes so far, chosen or not: what `select` counts */
    bool *matched;    /* for each entry of `select` */
    bool is_one_file; /* whose name is then no part of its episodes' identity */
} item_listing;

static bool fail_without_split(const rc_tree *tree, const char *split, rc_error *error) {
    rc_names splits = {0};
    rc_tree_list(tree, RC_SPLITS_GROUP, false, &splits, NULL);
    if (splits.count == 0)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s has no splits (mask/%s); `holdout` makes one from any dataset",
                       tree->file->path, split);
    return rc_fail(error, RC_ERROR_DATA, "%s has no split mask/%s; did you mean '%s'?",
                   tree->file->path, split, rc_nearest_word(split, splits.names, splits.count));
}

static bool read_split(const rc_tree *tree, const char *split, rc_places places, rc_names *members,
                       rc_error *error) {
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
    for (size_t i = 0; i < places.count; i++)
        if (places.list[i].name && !rc_names_add(&present, places.list[i].name, tree->arena, error))
            return false;
    rc_names_sort(present);
    for (size_t row = 0; row < members->count; row++)
        if (!rc_names_contain(present, members->names[row]))
            return rc_fail(error, RC_ERROR_DATA, "%s: %s: row %zu names '%s', which is no episode",
                           tree->file->path, path, row, members->names[row]);
    rc_names_sort(*members);
    return true;
}

/* `alias` is the episode's group, or its file with the ending. */
static bool is_selected(item_listing *item, const char *name, const char *alias) {
    bool selected = !item->spec->select;
    const rc_selection ways[] = {{.name = name}, {.name = alias}, {.number = item->seen}};
    for (size_t i = 0; item->spec->select && i < sizeof ways / sizeof *ways; i++) {
        const rc_selection *choice = rc_selection_find(item->spec, ways[i]);
        if (choice)
            selected = item->matched[choice - item->spec->select] = true;
    }
    item->seen++;
    return selected;
}

static bool list_file(rc_indexer *indexer, item_listing *item, rc_file *file, const char *relative,
                      rc_found_list *list, rc_error *error) {
    rc_tree tree = {indexer->store, file, &indexer->index->arena};
    rc_layout_spec layout = item->spec->layout;
    rc_places places;
    rc_names members = {0};
    const char *split = item->spec->split;
    if ((file->version.touched_ns == 0 && !rc_file_look(file, error)) ||
        !rc_layout_of_streams(&tree, &layout, item->spec->streams,
                              (size_t)indexer->spec->stream_count, &places, error) ||
        (split && !read_split(&tree, split, places, &members, error)))
        return false;
    rc_inheritance above = {0};
    for (const rc_place *place = places.list; place < places.list + places.count; place++) {
        rc_found found = {item->index, tree.file, *place,
                          .name = rc_place_name(place, relative, tree.arena)};
        if (!found.name)
            return rc_fail_memory(error);
        if (!is_selected(item, found.name, place->name ? place->group : relative) ||
            (split && !rc_names_contain(members, found.name)))
            continue;
        if (!rc_stated_above(&tree, place->group, &above, error))
            return false;
        found.above = above;
        uint64_t in_file = item->is_one_file ? 0 : XXH3_64bits(relative, strlen(relative));
        found.identity = XXH3_64bits_withSeed(found.name, strlen(found.name), in_file);
        list->episodes = rc_arena_grow(tree.arena, list->episodes, list->count, sizeof found);
        if (!list->episodes)
            return rc_fail_memory(error);
        list->episodes[list->count++] = found;
    }
    return true;
}

static bool check_selections(const rc_spec *spec, const item_listing *item, rc_error *error) {
    for (size_t i = 0; i < item->spec->select_count; i++) {
        const rc_selection *choice = &item->spec->select[i];
        if (!item->matched[i] && choice->name)
            return rc_spec_fail(spec, choice->line, error, "%s has no episode named '%s'",
                                item->spec->path, choice->name);
        if (!item->matched[i])
            return rc_spec_fail(spec, choice->line, error,
                                "%s has no episode %ld; its %ld episodes count from 0",
                                item->spec->path, choice->number, item->seen);
    }
    return true;
}

static bool selects_beyond(const rc_item_spec *item, int64_t seen) {
    for (size_t i = 0; i < item->select_count; i++)
        if (!item->select[i].name && item->select[i].number >= seen)
            return true;
    return false;
}

/* Without a holdout each file's episodes are opened at once, so that it is opened only once. */
static bool take_file(rc_indexer *indexer, item_listing *item, rc_file *file, const char *relative,
                      rc_found_list *list, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    size_t before = list->count;
    int64_t seen = item->seen;
    bool ok = list_file(indexer, item, file, relative, list, error);
    if (!rc_access_log_check(&indexer->accesses, ok, error)) {
        list->count = before;
        if (selects_beyond(item->spec, seen) &&
            (spec->skip_bad_episodes || indexer->progress->listener)) {
            rc_error_prefix(error, "`select` cannot count episodes past a bad file");
            return false;
        }
        if (!rc_indexer_skip(indexer, &(rc_found){.item = item->index}, error))
            return false;
    }
    if (list->count > RC_MAX_EPISODES)
        return rc_spec_fail(spec, item->spec->line, error, "there are more than %d episodes",
                            RC_MAX_EPISODES);
    size_t added = list->count - before;
    /* Each file counts as one episode until it is known better. */
    indexer->progress->total += added;
    indexer->progress->total -= 1;
    ok = rc_indexer_afford(indexer, added, error) && rc_indexer_advance(indexer, error) &&
         (spec->holdout.fraction > 0 || added == 0 ||
          rc_indexer_open(indexer, (rc_found_list){list->episodes + before, added}, error));
    rc_store_release(indexer->store, file);
    return ok;
}

static bool list_item(rc_indexer *indexer, int32_t index, rc_found_list *list, rc_error *error) {
    const rc_item_files *files = &indexer->items[index];
    item_listing item = {index, &indexer->spec->items[index], .is_one_file = files->found.named};
    item.matched =
        rc_arena_array(&indexer->index->arena, item.spec->select_count, sizeof *item.matched);
    if (!item.matched)
        return rc_fail_memory(error);
    for (size_t i = 0; i < files->found.paths.count; i++) {
        rc_file *file = &indexer->index->listed.list[files->first + i];
        if (!take_file(indexer, &item, file, file->path + files->found.root_length, list, error))
            return false;
    }
    return check_selections(indexer->spec, &item, error);
}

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
static bool apply_holdout(rc_indexer *indexer, rc_found_list *list, rc_error *error) {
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

bool rc_list_episodes(rc_indexer *indexer, rc_error *error) {
    rc_found_list list = {0};
    indexer->progress->total += 2 * indexer->index->listed.count;
    for (int32_t item = 0; item < indexer->spec->item_count; item++)
        if (!list_item(indexer, item, &list, error))
            return false;
    return indexer->spec->holdout.fraction == 0 ||
           (apply_holdout(indexer, &list, error) && rc_indexer_afford(indexer, list.count, error) &&
            rc_indexer_open(indexer, list, error));
}

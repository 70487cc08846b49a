#include "daemon/dataset/index/listing.h"

#include "daemon/base/text.h"
#include "daemon/dataset/index/episode.h"
#include "daemon/dataset/index/files.h"
#include "daemon/dataset/index/holdout.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* What one entry of `select` has met. */
typedef struct match {
    const char *chosen;   /* the name of an episode that it chose, or NULL */
    const char *namesake; /* for a number: the first episode whose name ends in it, or NULL */
} match;

/* The state of listing one entry of `data`. */
typedef struct item_listing {
    int32_t index;
    const rc_item_spec *spec;
    int64_t seen;     /* episodes so far, chosen or not: what `select` counts */
    match *matches;   /* for each entry of `select` */
    bool is_one_file; /* whose name is then no part of its episodes' identity */
    void *memory;     /* the container's */
} item_listing;

/* Negative if it ends in none. */
static int64_t last_number(const char *name) {
    const char *end = name + strlen(name), *digits = end;
    while (digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    return digits < end ? strtoll(digits, NULL, 10) : -1;
}

static match *find_match(const item_listing *item, rc_selection wanted) {
    const rc_selection *choice = rc_selection_find(item->spec, wanted);
    return choice ? &item->matches[choice - item->spec->select] : NULL;
}

/* `alias` is the episode's group, or its file with the ending. */
static bool is_selected(item_listing *item, const char *name, const char *alias) {
    if (!item->spec->select)
        return true;
    bool selected = false;
    const rc_selection ways[] = {{.name = name}, {.name = alias}, {.number = item->seen++}};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        match *own = find_match(item, ways[i]);
        if (own)
            own->chosen = name;
        selected |= own != NULL;
    }
    match *by_ending = find_match(item, (rc_selection){.number = last_number(name)});
    if (by_ending && !by_ending->namesake)
        by_ending->namesake = name;
    return selected;
}

static bool list_file(rc_indexer *indexer, item_listing *item, rc_file *file, const char *relative,
                      rc_found_list *list, rc_error *error) {
    rc_input input = {indexer->store, file, &indexer->index->arena};
    rc_episode_query query = {item->spec, indexer->spec->stream_count, &item->memory,
                              indexer->items[item->index].found.paths};
    rc_episode_list all;
    if ((file->version.changed_ns == 0 && !rc_file_read_version(file, error)) ||
        !rc_container_of(file)->episodes(&input, query, &all, error))
        return false;
    for (const rc_location *location = all.locations; location < all.locations + all.count;
         location++) {
        rc_found found = {item->index, file, *location,
                          .name = rc_location_name(location, relative, input.arena)};
        if (!found.name)
            return rc_fail_memory(error);
        if (!is_selected(item, found.name, location->name ? location->group : relative) ||
            (item->spec->split && !rc_names_contain(all.split, found.name)))
            continue;
        uint64_t in_file = item->is_one_file ? 0 : XXH3_64bits(relative, strlen(relative));
        found.identity = XXH3_64bits_withSeed(found.name, strlen(found.name), in_file);
        list->episodes = rc_arena_grow(input.arena, list->episodes, list->count, sizeof found);
        if (!list->episodes)
            return rc_fail_memory(error);
        list->episodes[list->count++] = found;
    }
    return true;
}

static bool check_selections(const rc_spec *spec, const item_listing *item, rc_error *error) {
    for (size_t i = 0; i < item->spec->select_count; i++) {
        const rc_selection *choice = &item->spec->select[i];
        if (!item->matches[i].chosen && choice->name)
            return rc_spec_fail(spec, choice->line, error, "%s has no episode named '%s'",
                                item->spec->path, choice->name);
        if (!item->matches[i].chosen)
            return rc_spec_fail(spec, choice->line, error,
                                "%s has no episode %ld; its %ld episodes count from 0",
                                item->spec->path, choice->number, item->seen);
    }
    return true;
}

/* Where names count from 1 or have gaps, `select: [3]` is not demo_3. */
static bool warn_of_numbers(rc_indexer *indexer, const item_listing *item, rc_error *error) {
    for (size_t i = 0; i < item->spec->select_count; i++) {
        const match *own = &item->matches[i];
        int64_t number = item->spec->select[i].number;
        if (own->namesake && last_number(own->chosen) != number)
            return rc_warn(indexer->diagnostics, error,
                           "%s: `select` counts places from 0, so %ld is %s and not %s; to "
                           "be sure, select by name",
                           item->spec->path, number, own->chosen, own->namesake);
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
    if (!rc_access_log_check(&indexer->accesses, ok, error) &&
        !(list->count == before && rc_indexer_passes_over(indexer, file, &RC_WHOLE_FILE, error))) {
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
    ok = rc_indexer_check_size(indexer, added, error) && rc_indexer_advance(indexer, error) &&
         (spec->holdout.fraction > 0 || added == 0 ||
          rc_open_episodes(indexer, (rc_found_list){list->episodes + before, added}, error));
    rc_source_close(file);
    return ok;
}

static bool list_item(rc_indexer *indexer, int32_t index, rc_found_list *list, rc_error *error) {
    const rc_item_files *files = &indexer->items[index];
    item_listing item = {index, &indexer->spec->items[index], .is_one_file = files->found.named};
    item.matches =
        rc_arena_array(&indexer->index->arena, item.spec->select_count, sizeof *item.matches);
    if (!item.matches)
        return rc_fail_memory(error);
    size_t before = list->count;
    bool ok = true;
    for (size_t i = 0; ok && i < files->found.paths.count; i++) {
        rc_file *file = &indexer->index->listed.list[files->first + i];
        ok = take_file(indexer, &item, file, file->path + files->found.root_length, list, error);
    }
    free(item.memory);
    bool is_empty = list->count == before && item.spec->split;
    return ok && check_selections(indexer->spec, &item, error) &&
           warn_of_numbers(indexer, &item, error) &&
           (!is_empty ||
            rc_warn(indexer->diagnostics, error, "%s: the split '%s' has no %sepisode",
                    item.spec->path, item.spec->split, item.spec->select ? "selected " : "")) &&
           rc_warn_of_repeated_file(indexer, files, error);
}

bool rc_list_episodes(rc_indexer *indexer, rc_error *error) {
    rc_found_list list = {0};
    indexer->progress->total += 2 * indexer->index->listed.count;
    for (int32_t item = 0; item < indexer->spec->item_count; item++)
        if (!list_item(indexer, item, &list, error))
            return false;
    return indexer->spec->holdout.fraction == 0 ||
           (rc_apply_holdout(indexer, &list, error) &&
            rc_indexer_check_size(indexer, list.count, error) &&
            rc_open_episodes(indexer, list, error));
}

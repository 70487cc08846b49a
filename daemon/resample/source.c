/* Opens a source file: its layout, and the rosters of its episodes. */
#include "daemon/resample/unit.h"

#include "daemon/base/text.h"
#include "daemon/resample/leftovers.h"

#include <stdlib.h>
#include <string.h>

enum { COUNTED_EPISODES = 16 };

static bool find_layout(const rc_spec *spec, rc_source_file *source, rc_error *error) {
    const rc_item_spec *item = source->item;
    size_t used = (size_t)spec->stream_count, count = 0;
    rc_stream_spec *streams =
        rc_arena_array(source->tree.arena, used + item->described_count + 1, sizeof *streams);
    if (!streams)
        return rc_fail_memory(error);
    for (size_t i = 0; i < used + item->described_count; i++) {
        streams[count] = i < used ? item->streams[i] : item->described[i - used];
        count += rc_source_has_clock(&streams[count].source);
    }
    if (item->clock.time)
        streams[count++] = rc_plain_stream(item->clock.time->path, item->line);
    return count ? rc_layout_of_streams(&source->tree, &source->layout, streams, count,
                                        &source->places, error)
                 : rc_layout_episodes(&source->tree, &source->layout, NULL, &source->places, error);
}

static int compare_suffix(const void *suffix, const void *place) {
    return rc_natural_compare(suffix, ((const rc_place *)place)->suffix);
}

/* From one listing, since listing the file for each episode would take quadratic time. */
static bool sort_by_suffix(rc_source_file *source, rc_error *error) {
    rc_arena *arena = source->tree.arena;
    rc_contents all;
    if (!(source->contents = rc_arena_array(arena, source->places.count, sizeof all)))
        return rc_fail_memory(error);
    if (!rc_contents_list(&source->tree, &RC_WHOLE_FILE, (rc_names){0}, &all, error))
        return false;
    for (const rc_entry *entry = all.entries; entry < all.entries + all.count; entry++) {
        const char *suffix = strrchr(entry->name, '_');
        const rc_place *place = suffix ? bsearch(suffix, source->places.list, source->places.count,
                                                 sizeof *place, compare_suffix)
                                       : NULL;
        if (!place)
            continue;
        rc_contents *own = &source->contents[place - source->places.list];
        const char *name = rc_arena_format(arena, "%.*s", (int)(suffix - entry->name), entry->name);
        own->entries = rc_arena_grow(arena, own->entries, own->count, sizeof *entry);
        if (!name || !own->entries)
            return rc_fail_memory(error);
        own->entries[own->count++] = (rc_entry){name, entry->array};
    }
    return true;
}

static bool read_roster(const rc_source_file *source, size_t place, const rc_census *census,
                        rc_arena *arena, rc_roster *roster, rc_error *error) {
    rc_tree tree = {source->tree.store, source->tree.file, arena};
    const rc_place *own = &source->places.list[place];
    rc_contents contents = source->contents ? source->contents[place] : (rc_contents){0};
    return (source->contents || rc_contents_list(&tree, own, (rc_names){0}, &contents, error)) &&
           rc_roster_read(&tree, source->run, source->item, &source->layout, own, &contents, census,
                          roster, error);
}

bool rc_source_roster(const rc_source_file *source, size_t place, rc_arena *arena,
                      rc_roster *roster, rc_error *error) {
    return read_roster(source, place, source->census, arena, roster, error);
}

/* A bad episode is passed over here, and reported when its turn comes. */
bool rc_source_count(const rc_source_file *source, rc_census *census, rc_arena *arena,
                     rc_error *error) {
    size_t count = source->places.count,
           counted = count < COUNTED_EPISODES ? count : COUNTED_EPISODES;
    bool ok = true;
    for (size_t i = 0; ok && i < counted; i++) {
        rc_arena scratch = {0};
        rc_roster roster;
        ok = read_roster(source, i * count / counted, &(rc_census){0}, &scratch, &roster, error)
                 ? rc_census_add(census, &roster, arena, error)
                 : error->status == RC_ERROR_DATA;
        rc_arena_free(&scratch);
    }
    return ok;
}

bool rc_source_open(rc_run *run, const rc_target_file *target, const rc_census *census,
                    rc_arena *arena, rc_source_file *source, rc_error *error) {
    const rc_spec *spec = run->asked->spec;
    const rc_item_spec *item = &spec->items[target->item];
    *source =
        (rc_source_file){run, item, {run->store, NULL, arena}, item->layout, .census = census};
    if (!rc_file_stat(target->source, arena, &source->tree.file, error) ||
        !find_layout(spec, source, error) ||
        (source->layout.kind == RC_LAYOUT_SUFFIX && !sort_by_suffix(source, error)))
        return false;
    rc_census *own = rc_arena_array(arena, 1, sizeof *own);
    source->lengths = rc_arena_array(arena, source->places.count, sizeof *source->lengths);
    if (!own || !source->lengths)
        return rc_fail_memory(error);
    if (source->layout.kind == RC_LAYOUT_FILE)
        return true;
    source->census = own;
    return source->places.list->divider || !census || rc_source_count(source, own, arena, error);
}

rc_totals rc_source_totals(const rc_source_file *source, const char *group) {
    rc_totals totals = {0};
    size_t length = strlen(group);
    for (size_t i = 0; i < source->places.count; i++) {
        const char *own = source->places.list[i].group;
        if (length > 0 && (strncmp(own, group, length) != 0 || own[length] != '/'))
            continue;
        if (source->lengths[i].after > 0)
            rc_totals_add(&totals, source->lengths[i]);
        else
            totals.left_out++;
    }
    return totals;
}

bool rc_source_takes(rc_source_file *source, const rc_array *array, rc_error *error) {
    const rc_file_version *holder = &array->holder->version;
    if (array->holder != array->file)
        source->has_links = true;
    return holder->inode != source->overwritten.inode ||
           holder->device != source->overwritten.device ||
           rc_fail(error, RC_ERROR_USAGE, "%s is an input, and those are never overwritten",
                   array->holder->path);
}

bool rc_source_copied(const rc_source_file *source, const rc_replica *replica,
                      const rc_entry *entry, size_t first, size_t count, rc_error *error) {
    const rc_array *array = &entry->array;
    bool is_marker = rc_layout_lists_episodes(source->layout.kind) &&
                     strcmp(source->layout.paths[0], array->object) == 0;
    bool renewed = false;
    if ((count > 1 || is_marker) && !rc_leftover_renew(replica, array, source->lengths + first,
                                                       count, is_marker, &renewed, error))
        return false;
    if (array->rows > 1 && !renewed && !rc_run_copies(source->run, entry->name))
        rc_run_remark(source->run, RC_REMARK_COPIED, entry->name, array->rows);
    rc_totals totals = {0};
    if (count == 1)
        rc_totals_add(&totals, source->lengths[first]);
    return renewed || array->rows > 1 ||
           rc_restate_single(source->run, replica, array,
                             count == 1 ? totals : rc_source_totals(source, ""), error);
}

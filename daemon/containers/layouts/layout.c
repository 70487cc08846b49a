#include "daemon/containers/layouts/layout.h"

#include "daemon/base/string_builder.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/containers/layouts/groups.h"
#include "daemon/containers/layouts/time_axis.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* A file that is one episode. */
static bool list_whole_file(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                            rc_locations *episodes, rc_error *error) {
    (void)layout, (void)stream;
    return rc_locations_add(episodes, RC_WHOLE_FILE, tree->arena, error);
}

static bool detect_whole_file(const rc_tree *tree, rc_detection *clue, rc_layout_spec *layout,
                              rc_locations *episodes, rc_error *error) {
    *layout = (rc_layout_spec){.kind = RC_LAYOUT_FILE};
    return list_whole_file(tree, layout, clue->stream, episodes, error);
}

const rc_layout_reader rc_whole_file_reader = {.list = list_whole_file,
                                               .detect = detect_whole_file};

#define READER(kind, reader, ...) [kind] = &(reader),
static const rc_layout_reader *const readers[RC_LAYOUT_COUNT] = {RC_LAYOUT_TABLE(READER)};

static bool guess_stream(const rc_tree *tree, const char **stream, rc_error *error) {
    rc_contents file;
    if (!rc_groups_guess(tree, stream, error))
        return false;
    if (*stream)
        return true;
    if (!rc_contents_list(tree, &RC_WHOLE_FILE, (rc_names){0}, &file, error) ||
        !rc_refuse_hidden_episodes(tree, &file, error))
        return false;
    const rc_entry *principal = rc_contents_principal(&file);
    if (!principal)
        return rc_fail(error, RC_ERROR_DATA, "%s holds no episodes: %s; leave it out",
                       tree->file->path, file.count ? "no dataset has a row" : "it has no dataset");
    for (rc_layout_kind kind = RC_LAYOUT_DETECT + 1; kind < RC_LAYOUT_COUNT && !*stream; kind++)
        *stream = readers[kind]->guess ? readers[kind]->guess(tree, &file) : NULL;
    *stream = *stream ? *stream : principal->name;
    return true;
}

static bool detect(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                   rc_locations *episodes, rc_error *error) {
    rc_detection clue = {.stream = stream};
    bool ok = rc_location_holds(tree, &RC_WHOLE_FILE, stream, &clue.at_root, error);
    for (rc_layout_kind kind = RC_LAYOUT_DETECT + 1;
         ok && kind < RC_LAYOUT_COUNT && episodes->count == 0; kind++)
        /* Neighbours that share a reader ask it once. */
        if (readers[kind]->detect && readers[kind] != readers[kind - 1])
            ok = readers[kind]->detect(tree, &clue, layout, episodes, error);
    episodes->detection = clue;
    return ok;
}

bool rc_layout_episodes(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                        rc_locations *episodes, rc_error *error) {
    bool detects = layout->kind == RC_LAYOUT_DETECT;
    *episodes = (rc_locations){0};
    if (!stream && (detects || layout->kind == RC_LAYOUT_OFFSETS) &&
        !guess_stream(tree, &stream, error))
        return false;
    return detects ? detect(tree, layout, stream, episodes, error)
                   : readers[layout->kind]->list(tree, layout, stream, episodes, error);
}

static bool same_group(const char *a, const char *b) {
    size_t length = (size_t)(rc_last_part(a) - a);
    return length == (size_t)(rc_last_part(b) - b) && strncmp(a, b, length) == 0;
}

/* Whether the markers that `stream` could have were sought for an earlier one. */
static bool has_neighbour(const rc_stream_spec *first, const rc_stream_spec *stream) {
    for (const rc_stream_spec *s = first; s < stream && !stream->source.field_count; s++)
        if (rc_source_has_clock(&s->source) && same_group(s->source.path, stream->source.path))
            return true;
    return false;
}

bool rc_layout_of_streams(const rc_tree *tree, rc_layout_spec *layout,
                          const rc_stream_spec *streams, size_t count, rc_locations *episodes,
                          rc_error *error) {
    const rc_stream_spec *first = streams, *end = streams + count;
    while (first < end - 1 && !rc_source_has_clock(&first->source))
        first++;
    bool detects = layout->kind == RC_LAYOUT_DETECT;
    if (!rc_layout_episodes(tree, layout, first->source.path, episodes, error))
        return false;
    for (const rc_stream_spec *s = first + 1; s < end && detects && layout->kind == RC_LAYOUT_FILE;
         s++) {
        rc_detection clue = episodes->detection;
        clue.stream = s->source.path;
        clue.at_root = true;
        if (!has_neighbour(first, s) && rc_source_has_clock(&s->source) &&
            !rc_flat_reader.detect(tree, &clue, layout, episodes, error))
            return false;
        episodes->detection.names = clue.names;
        episodes->detection.is_marked = clue.is_marked;
    }
    return true;
}

/* Looking through a file costs as much as opening it many times over. So of files that are alike,
 * only the first are looked through, and then any that is much larger. */
enum { FILES_LOOKED_THROUGH = 8 };

/* Files that differ may lack their marker, or have a flag that means something else. The first
 * sets the rule. */
static bool compare_with_first(const rc_tree *tree, const rc_layout_spec *layout,
                               rc_layout_memory *memory, rc_locations *episodes, rc_error *error) {
    const rc_detection *found = &episodes->detection;
    bool is_divided = episodes->list->divider && episodes->count > 1;
    uint64_t stream = XXH3_64bits(found->stream, strlen(found->stream));
    if (!is_divided && (layout->kind != RC_LAYOUT_FILE || found->is_marked))
        return true;
    rc_builder builder = {0};
    const char *text = rc_layout_text(&builder, layout);
    if (!*memory->first.file) {
        snprintf(memory->first.file, sizeof memory->first.file, "%s", tree->file->path);
        snprintf(memory->first.layout, sizeof memory->first.layout, "%s", text);
        memory->first.stream = stream;
        memory->first.is_divided = is_divided;
    }
    bool differs = memory->first.stream == stream && memory->first.is_divided != is_divided;
    if (differs)
        episodes->doubt = rc_arena_format(
            tree->arena,
            "it would be %s, but %s is %s. Say which is right, or give each kind of file its own "
            "entry of `data`: `layout: %s`, or `layout: %s`",
            is_divided ? "divided into episodes" : "one episode", memory->first.file,
            is_divided ? "one" : "divided into several", memory->first.layout, text);
    rc_arena_free(&builder.arena);
    return (!builder.failed && (!differs || episodes->doubt)) || rc_fail_memory(error);
}

static struct rc_file_kind *find_kind(rc_layout_memory *memory, uint64_t names) {
    for (size_t i = 0; i < memory->kind_count; i++)
        if (memory->kinds[i].names == names)
            return &memory->kinds[i];
    /* The last stands for all that find no room. */
    if (memory->kind_count < RC_REMEMBERED)
        memory->kinds[memory->kind_count++].names = names;
    return &memory->kinds[memory->kind_count - 1];
}

/* A PATH that is wrong is reported when its episode is opened. */
static bool add_stream(const rc_tree *tree, const rc_location *episode, const char *path,
                       rc_contents *streams, rc_error *error) {
    rc_address address;
    rc_entry entry = {.name = path};
    if (!rc_location_find(tree, episode, path, &address, error) ||
        !rc_array_open(tree, address.object, NULL, false, &entry.array, error))
        return error->status == RC_ERROR_DATA;
    if (address.attribute)
        return true;
    streams->entries = rc_arena_grow(tree->arena, streams->entries, streams->count, sizeof entry);
    if (!streams->entries)
        return rc_fail_memory(error);
    streams->entries[streams->count++] = entry;
    return true;
}

static bool has_rows_of_earlier(const rc_contents *streams, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (streams->entries[i].array.rows == streams->entries[index].array.rows)
            return true;
    return false;
}

typedef struct inquiry {
    const rc_tree *tree;
    const rc_layout_spec *layout;
    const rc_stream_spec *streams;
    size_t count;
    rc_layout_memory *memory;
    rc_locations *episodes;
} inquiry;

static bool open_streams(const inquiry *q, const rc_tree *brief, const rc_contents *contents,
                         rc_contents *streams, rc_error *error) {
    const rc_entry *principal = q->count ? NULL : rc_contents_principal(contents);
    const char *guess = q->episodes->detection.stream ? q->episodes->detection.stream
                        : principal                   ? principal->name
                                                      : NULL;
    bool ok = q->count || !guess || add_stream(brief, q->episodes->list, guess, streams, error);
    for (size_t i = 0; ok && i < q->count; i++)
        ok = !rc_source_has_clock(&q->streams[i].source) ||
             add_stream(brief, q->episodes->list, q->streams[i].source.path, streams, error);
    return ok;
}

static bool look_through(const inquiry *q, rc_error *error) {
    rc_arena scratch = {0};
    rc_tree brief = {q->tree->store, q->tree->file, &scratch};
    rc_locations *episodes = q->episodes;
    rc_contents streams = {0}, contents = {0};
    bool ok = (rc_contents_sample(&brief, episodes->list, &contents, error) ||
               error->status == RC_ERROR_DATA) &&
              open_streams(q, &brief, &contents, &streams, error);
    if (ok && streams.count > 0 && !episodes->list->divider)
        ok = rc_time_axis_check(q->tree, q->count ? &streams : &contents, &contents,
                                q->memory->files, episodes, error);
    /* Of all markers, only flags can lack some of the ends. */
    bool seeks = episodes->detection.at_root &&
                 (q->layout->kind == RC_LAYOUT_FILE || q->layout->kind == RC_LAYOUT_FLAGS);
    for (size_t i = 0; ok && seeks && !episodes->doubt && i < streams.count; i++)
        ok = has_rows_of_earlier(&streams, i) ||
             rc_suspects_find(q->tree, q->layout, &streams.entries[i].array, &contents,
                              &q->memory->cleared, episodes, error);
    rc_arena_free(&scratch);
    return ok;
}

bool rc_locations_seek_doubt(const rc_tree *tree, const rc_layout_spec *layout,
                             const rc_stream_spec *streams, size_t count, rc_layout_memory *memory,
                             rc_locations *episodes, rc_error *error) {
    bool is_accepted = false;
    const char *stream = episodes->detection.stream;
    for (size_t i = 0; i < count; i++) {
        is_accepted |= rc_doubts_have(streams[i].accept, RC_DOUBT_DOUBTFUL_LAYOUT);
        if (!stream && rc_source_has_clock(&streams[i].source))
            stream = streams[i].source.path;
    }
    episodes->doubt = is_accepted ? NULL : episodes->doubt;
    if (is_accepted || episodes->doubt)
        return true;
    struct rc_file_kind *kind = find_kind(memory, episodes->detection.names);
    uint64_t size = tree->file->version.size;
    bool looks = kind->files < FILES_LOOKED_THROUGH || size > 2 * kind->largest;
    if ((!looks && stream && !episodes->list->divider &&
         !rc_time_axis_is_odd(tree, episodes->list, stream, &looks, error)) ||
        (looks && !look_through(&(inquiry){tree, layout, streams, count, memory, episodes}, error)))
        return false;
    if (looks && !episodes->doubt) {
        kind->files++;
        kind->largest = size > kind->largest ? size : kind->largest;
    }
    return episodes->doubt || !episodes->detection.stream || !episodes->detection.at_root ||
           compare_with_first(tree, layout, memory, episodes, error);
}

bool rc_locations_refuse_doubt(const rc_tree *tree, rc_locations episodes, rc_error *error) {
    return !episodes.doubt || rc_doubt_fail(RC_DOUBT_DOUBTFUL_LAYOUT, NULL, error, "%s: %s",
                                            tree->file->path, episodes.doubt);
}

static int compare_suffix(const void *suffix, const void *episode) {
    return rc_natural_compare(suffix, ((const rc_location *)episode)->suffix);
}

bool rc_contents_by_suffix(const rc_contents *file, rc_locations episodes, rc_arena *arena,
                           rc_contents **of_each, rc_error *error) {
    if (!(*of_each = rc_arena_array(arena, episodes.count, sizeof **of_each)))
        return rc_fail_memory(error);
    for (const rc_entry *entry = file->entries; entry < file->entries + file->count; entry++) {
        const char *suffix = rc_number_suffix(entry->name);
        const rc_location *episode =
            suffix ? bsearch(suffix, episodes.list, episodes.count, sizeof *episode, compare_suffix)
                   : NULL;
        if (!episode)
            continue;
        rc_contents *own = &(*of_each)[episode - episodes.list];
        const char *name = rc_arena_format(arena, "%.*s", (int)(suffix - entry->name), entry->name);
        own->entries = rc_arena_grow(arena, own->entries, own->count, sizeof *entry);
        if (!name || !own->entries)
            return rc_fail_memory(error);
        own->entries[own->count++] = (rc_entry){name, entry->array};
    }
    return true;
}

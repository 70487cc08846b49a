#include "daemon/containers/layouts/readers.h"

#include "daemon/base/text.h"

#include <string.h>

#define READER(kind, reader, ...) [kind] = &(reader),
static const rc_layout_reader *const readers[RC_LAYOUT_COUNT] = {RC_LAYOUT_TABLE(READER)};

bool rc_locations_add(rc_locations *places, rc_location place, rc_arena *arena, rc_error *error) {
    rc_location *list = rc_arena_grow(arena, places->list, places->count, sizeof place);
    if (!list)
        return rc_fail_memory(error);
    places->list = list;
    list[places->count++] = place;
    return true;
}

const char *rc_numbered_name(rc_arena *arena, const char *digits) {
    return rc_arena_format(arena, "episode_%s", digits);
}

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
                   rc_locations *places, rc_error *error) {
    rc_detection clue = {.stream = stream};
    bool ok = rc_location_holds(tree, &RC_WHOLE_FILE, stream, &clue.at_root, error);
    for (rc_layout_kind kind = RC_LAYOUT_DETECT + 1;
         ok && kind < RC_LAYOUT_COUNT && places->count == 0; kind++)
        /* Neighbours that share a reader ask it once. */
        if (readers[kind]->detect && readers[kind] != readers[kind - 1])
            ok = readers[kind]->detect(tree, &clue, layout, places, error);
    places->detection = clue;
    return ok;
}

bool rc_layout_episodes(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                        rc_locations *places, rc_error *error) {
    bool detects = layout->kind == RC_LAYOUT_DETECT;
    *places = (rc_locations){0};
    if (!stream && (detects || layout->kind == RC_LAYOUT_OFFSETS) &&
        !guess_stream(tree, &stream, error))
        return false;
    return detects ? detect(tree, layout, stream, places, error)
                   : readers[layout->kind]->list(tree, layout, stream, places, error);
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
                          const rc_stream_spec *streams, size_t count, rc_locations *places,
                          rc_error *error) {
    const rc_stream_spec *first = streams, *end = streams + count;
    while (first < end - 1 && !rc_source_has_clock(&first->source))
        first++;
    bool detects = layout->kind == RC_LAYOUT_DETECT;
    if (!rc_layout_episodes(tree, layout, first->source.path, places, error))
        return false;
    for (const rc_stream_spec *s = first + 1; s < end && detects && layout->kind == RC_LAYOUT_FILE;
         s++) {
        rc_detection clue = places->detection;
        clue.stream = s->source.path;
        clue.at_root = true;
        if (!has_neighbour(first, s) && rc_source_has_clock(&s->source) &&
            !rc_flat_reader.detect(tree, &clue, layout, places, error))
            return false;
        places->detection.names = clue.names;
        places->detection.is_marked = clue.is_marked;
    }
    return true;
}

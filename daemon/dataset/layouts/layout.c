#include "daemon/dataset/layouts/readers.h"

#include "daemon/base/text.h"
#include "daemon/dataset/conventions.h"

#include <stdlib.h>
#include <string.h>

bool rc_places_add(rc_places *places, rc_place place, rc_arena *arena, rc_error *error) {
    rc_place *list = rc_arena_grow(arena, places->list, places->count, sizeof place);
    if (!list)
        return rc_fail_memory(error);
    places->list = list;
    list[places->count++] = place;
    return true;
}

const char *rc_numbered_name(rc_arena *arena, const char *digits) {
    return rc_arena_format(arena, "episode_%s", digits);
}

/* For "task_1/demo_2/actions" it is "task_*" and a slash, to which the caller adds a star. */
static const char *parent_pattern(rc_arena *arena, const char *path) {
    char *pattern = rc_arena_array(arena, strlen(path) + 1, 1), *end = pattern;
    int depth = -1;
    for (const char *c = path; *c; c++)
        depth += *c == '/';
    for (const char *c = path; pattern && depth > 0; depth -= *c++ == '/') {
        if (*c < '0' || *c > '9')
            *end++ = *c;
        else if (end == pattern || end[-1] != '*')
            *end++ = '*';
    }
    return pattern ? pattern : "";
}

/* Groups side by side whose actions differ in length are episodes, whatever they are called. */
bool rc_refuse_hidden_episodes(const rc_tree *tree, const rc_contents *contents, rc_error *error) {
    const rc_array *first = NULL;
    for (const rc_entry *e = contents->entries; e < contents->entries + contents->count; e++) {
        if (!rc_names_actions(e->name) || !strchr(e->name, '/') || e->array.rows < 2)
            continue;
        if (first && abs(first->rows - e->array.rows) > 1)
            return rc_fail(error, RC_ERROR_DATA,
                           "%s: %s and %s look like two episodes; say which groups are, in a spec, "
                           "with a pattern such as layout: {groups: \"%s*\"}",
                           tree->file->path, first->path, e->array.path,
                           parent_pattern(tree->arena, first->path));
        first = first ? first : &e->array;
    }
    return true;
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
    *stream = rc_suffix_guess(tree, &file);
    *stream = *stream ? *stream : principal->name;
    return true;
}

static bool detect(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                   rc_places *places, rc_error *error) {
    bool at_root;
    if ((!stream && !guess_stream(tree, &stream, error)) ||
        !rc_place_holds(tree, &RC_WHOLE_FILE, stream, &at_root, error) ||
        !rc_groups_detect(tree, stream, layout, places, error))
        return false;
    if (places->count == 0 &&
        !(at_root ? rc_flat_detect : rc_suffix_detect)(tree, stream, layout, places, error))
        return false;
    if (places->count > 0)
        return true;
    *layout = (rc_layout_spec){.kind = RC_LAYOUT_FILE};
    return rc_places_add(places, RC_WHOLE_FILE, tree->arena, error);
}

bool rc_layout_episodes(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                        rc_places *places, rc_error *error) {
    *places = (rc_places){0};
    switch (layout->kind) {
    case RC_LAYOUT_DETECT:
        return detect(tree, layout, stream, places, error);
    case RC_LAYOUT_FILE:
        return rc_places_add(places, RC_WHOLE_FILE, tree->arena, error);
    case RC_LAYOUT_GROUPS:
        return rc_groups_list(tree, layout, places, error);
    case RC_LAYOUT_SUFFIX:
        return rc_suffix_list(tree, places, error);
    default:
        return rc_flat_list(tree, layout, places, error);
    }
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
                          const rc_stream_spec *streams, size_t count, rc_places *places,
                          rc_error *error) {
    const rc_stream_spec *first = streams, *end = streams + count;
    while (first < end - 1 && !rc_source_has_clock(&first->source))
        first++;
    bool detects = layout->kind == RC_LAYOUT_DETECT;
    if (!rc_layout_episodes(tree, layout, first->source.path, places, error))
        return false;
    for (const rc_stream_spec *s = first + 1; s < end && detects && layout->kind == RC_LAYOUT_FILE;
         s++) {
        rc_places flat = {0};
        if (!has_neighbour(first, s) && rc_source_has_clock(&s->source) &&
            !rc_flat_detect(tree, s->source.path, layout, &flat, error))
            return false;
        *places = flat.count ? flat : *places;
    }
    return true;
}

#include "daemon/dataset/layouts.h"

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

static bool guess_stream(const rc_tree *tree, const char **stream, rc_error *error) {
    rc_contents file;
    if (!rc_groups_guess(tree, stream, error))
        return false;
    if (*stream)
        return true;
    if (!rc_contents_list(tree, &RC_WHOLE_FILE, (rc_names){0}, &file, error))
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

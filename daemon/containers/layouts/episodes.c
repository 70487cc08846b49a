#include "daemon/containers/layouts/episodes.h"

#include "daemon/base/string_builder.h"

#include <stdarg.h>
#include <stdio.h>

bool rc_locations_add(rc_locations *episodes, rc_location episode, rc_arena *arena,
                      rc_error *error) {
    rc_location *list = rc_arena_grow(arena, episodes->list, episodes->count, sizeof episode);
    if (!list)
        return rc_fail_memory(error);
    episodes->list = list;
    list[episodes->count++] = episode;
    return true;
}

const char *rc_numbered_name(rc_arena *arena, const char *digits) {
    return rc_arena_format(arena, "episode_%s", digits);
}

bool rc_doubt_between(const rc_tree *tree, const rc_layout_spec *one, const rc_layout_spec *other,
                      rc_locations *episodes, rc_error *error, const char *format, ...) {
    char why[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    rc_builder builder = {0};
    episodes->doubt =
        rc_arena_format(tree->arena, "%s. Say which is right: `layout: %s`, or `layout: %s`", why,
                        rc_layout_text(&builder, one), rc_layout_text(&builder, other));
    rc_arena_free(&builder.arena);
    return (episodes->doubt && !builder.failed) || rc_fail_memory(error);
}

/* A flag that stays set to its episode's end, as after a success, starts none. */
static int32_t find_missed_start(rc_locations episodes, rc_locations other, bool are_flags) {
    const rc_location *own = episodes.list, *last = own + episodes.count - 1;
    for (const rc_location *o = other.list; o < other.list + other.count; o++) {
        while (own < last && own->first_row < o->first_row)
            own++;
        if (o->all_rows == last->all_rows && own->first_row != o->first_row &&
            !(are_flags && o->rows == 1))
            return o->first_row;
    }
    return 0;
}

bool rc_doubt_rival(const rc_tree *tree, const rc_layout_spec *layout, const rc_layout_spec *rival,
                    rc_locations its, rc_locations *episodes, rc_error *error) {
    int32_t row = find_missed_start(*episodes, its, rival->kind == RC_LAYOUT_FLAGS);
    rc_layout_spec mended = *rival;
    /* Flags count together. */
    for (int from = 0, to = 0; layout->kind == RC_LAYOUT_FLAGS && rival->kind == layout->kind &&
                               to < RC_MAX_LAYOUT_PATHS && layout->paths[from];
         to++)
        mended.paths[to] = mended.paths[to] ? mended.paths[to] : layout->paths[from++];
    return row == 0 ||
           rc_doubt_between(tree, &mended, layout, episodes, error,
                            "%s marks the episodes, though by %s%s one more starts at row %d",
                            episodes->list->divider, rc_marker_path(rival->paths[0]),
                            rival->paths[1] ? " or another flag" : "", row);
}

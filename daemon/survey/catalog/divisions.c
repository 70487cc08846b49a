/* A file has one layout, unless its tables have markers of their own, as Flydra's have. */
#include "daemon/survey/catalog/divisions.h"

static bool add(rc_divisions *divisions, rc_division division, rc_arena *arena, rc_error *error) {
    rc_division *list = rc_arena_grow(arena, divisions->list, divisions->count, sizeof division);
    if (!list)
        return rc_fail_memory(error);
    divisions->list = list;
    list[divisions->count++] = division;
    return true;
}

/* Moves the datasets of this length from the first division to the other. */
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

bool rc_divisions_find(const rc_tree *tree, rc_divisions *divisions, rc_error *error) {
    *divisions = (rc_divisions){0};
    rc_division first = {0};
    if (!rc_layout_episodes(tree, &first.layout, NULL, &first.places, error) ||
        (!*first.places.list->group &&
         !rc_contents_list(tree, &RC_WHOLE_FILE, (rc_names){0}, &first.contents, error)) ||
        (*first.places.list->suffix &&
         !rc_contents_by_suffix(&first.contents, first.places, tree->arena, &first.suffixed,
                                error)) ||
        !add(divisions, first, tree->arena, error))
        return false;
    const rc_location *place = first.places.list;
    /* From the end, since entries leave the list. */
    for (size_t i = first.contents.count; place->divider && i-- > 0;) {
        rc_contents *rest = &divisions->list->contents;
        rc_division own = {0};
        if (i >= rest->count)
            continue;
        rc_entry table = rest->entries[i];
        if (table.array.holds != RC_HOLDS_TABLE || table.array.rows == place->all_rows ||
            !rc_layout_episodes(tree, &own.layout, table.name, &own.places, NULL) ||
            own.places.list->all_rows != table.array.rows || !own.places.list->divider)
            continue;
        if (!hand_over(rest, table.array.rows, &own.contents, tree->arena, error) ||
            !add(divisions, own, tree->arena, error))
            return false;
    }
    return true;
}

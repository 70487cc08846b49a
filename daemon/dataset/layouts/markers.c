/* Finds the markers that divide flat arrays into episodes, where the spec names none. */
#include "daemon/dataset/conventions.h"
#include "daemon/dataset/layouts/readers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 20 };

typedef struct candidate {
    rc_layout_kind kind;
    const char *holder, *path;
    int32_t rows; /* -1 behind a link that leads nowhere */
    bool is_doubtful;
} candidate;

typedef struct search {
    const rc_tree *tree;
    const char *stream;
    candidate *list; /* the nearest to the stream first, and of those the surest */
    size_t count;
    rc_array wide; /* flags of several columns; zeroed if there are none */
} search;

/* A group or a table, with its links or its fields of one number. */
typedef struct holder {
    const char *path;
    bool is_beside; /* it is one of rc_marker_groups */
    bool is_table;
    int32_t rows; /* of a table */
    rc_names members;
} holder;

static bool list_members(const rc_tree *tree, holder *h, rc_error *error) {
    rc_node_kind kind;
    rc_array table;
    rc_fields fields = {0};
    if (!rc_tree_kind(tree, h->path, &kind, error))
        return false;
    if (kind != RC_NODE_DATASET)
        return kind != RC_NODE_GROUP || rc_tree_list(tree, h->path, false, &h->members, error);
    if (!rc_array_open(tree, h->path, NULL, false, &table, error))
        return false;
    h->is_table = table.holds == RC_HOLDS_TABLE;
    h->rows = table.rows;
    if (h->is_table && !rc_array_fields(tree, &table, &fields, error))
        return false;
    for (size_t i = 0; i < fields.count; i++)
        if (fields.list[i].row.elements == 1 &&
            !rc_names_add(&h->members, fields.list[i].name, tree->arena, error))
            return false;
    rc_names_sort(h->members);
    return true;
}

static bool stream_has_rows(const search *s, int32_t rows) {
    rc_array array;
    return rc_array_open(s->tree, s->stream, NULL, false, &array, NULL) && array.rows == rows;
}

static bool holds_name(const search *s, const holder *h, const rc_marker *marker, bool *holds,
                       rc_error *error) {
    char head[64];
    snprintf(head, sizeof head, "%.*s", (int)strcspn(marker->name, "/"), marker->name);
    *holds = rc_names_contain(h->members, h->is_table ? marker->name : head);
    return *holds || !h->is_table || marker->kind != RC_LAYOUT_IDS ||
           rc_tree_has_text_field(s->tree, h->path, marker->name, holds, error);
}

/* Not everything with a marker's name can mark rows: `episode` may be a description. */
static bool judge_link(search *s, candidate *c, bool *marks, rc_error *error) {
    rc_node_kind kind;
    rc_array array;
    *marks = false;
    if (!rc_tree_kind(s->tree, c->path, &kind, error))
        return false;
    if (kind != RC_NODE_DATASET)
        return kind != RC_NODE_MISSING || rc_tree_has_link(s->tree, c->path, marks, error);
    if (!rc_array_open(s->tree, c->path, NULL, false, &array, error))
        return false;
    c->rows = array.rows;
    bool has_numbers = array.holds == RC_HOLDS_NUMBERS && !array.is_single;
    *marks = (has_numbers && array.row.elements == 1) ||
             (c->kind == RC_LAYOUT_IDS && array.has_text_rows && stream_has_rows(s, array.rows));
    bool is_flag = c->kind == RC_LAYOUT_FLAGS || c->kind == RC_LAYOUT_STARTS;
    if (!*marks && is_flag && has_numbers && !array.fault && stream_has_rows(s, array.rows) &&
        (!s->wide.path || c->kind == RC_LAYOUT_FLAGS))
        s->wide = array;
    return true;
}

static bool add_markers(search *s, holder *h, rc_error *error) {
    if (!h->path)
        return rc_fail_memory(error);
    if (!list_members(s->tree, h, error))
        return false;
    for (const rc_marker *marker = rc_markers; marker->kind; marker++) {
        bool marks;
        if (!holds_name(s, h, marker, &marks, error))
            return false;
        if (!marks || (h->is_beside && rc_layout_lists_episodes(marker->kind)))
            continue;
        candidate c = {marker->kind, h->path, rc_tree_join(s->tree, h->path, marker->name),
                       h->is_table ? h->rows : -1, rc_names_tracks(marker->name) && !h->is_table};
        if (!c.path)
            return rc_fail_memory(error);
        if (!h->is_table && !judge_link(s, &c, &marks, error))
            return false;
        if (!marks || (h->is_beside && c.rows >= 0 && !stream_has_rows(s, c.rows)))
            continue;
        if (!(s->list = rc_arena_grow(s->tree->arena, s->list, s->count, sizeof c)))
            return rc_fail_memory(error);
        s->list[s->count++] = c;
    }
    return true;
}

/* A marker may lie in the stream's table, in any group above it, or in a known one beside those. */
static bool find_markers(search *s, rc_error *error) {
    for (size_t length = strlen(s->stream) + 1; length-- > 0;) {
        if (length > 0 && s->stream[length] && s->stream[length] != '/')
            continue;
        holder above = {.path = rc_arena_format(s->tree->arena, "%.*s", (int)length, s->stream)};
        if (!add_markers(s, &above, error))
            return false;
        for (const char *const *name = rc_marker_groups; *name; name++)
            if (rc_names_contain(above.members, *name) &&
                !add_markers(s,
                             &(holder){rc_tree_join(s->tree, above.path, *name), .is_beside = true},
                             error))
                return false;
    }
    return true;
}

static bool count_together(const candidate *first, const candidate *other) {
    return first->kind == RC_LAYOUT_FLAGS && other->kind == first->kind &&
           (other->holder == first->holder || other->rows == first->rows || other->rows < 0);
}

/* Takes the first candidate off the list, with the flags that count together with it. */
static rc_layout_spec take_layout(search *s) {
    candidate first = s->list[0];
    rc_layout_spec layout = {first.kind, {first.path}};
    size_t kept = 0;
    for (size_t i = 1, taken = 1; i < s->count; i++)
        if (taken < RC_MAX_LAYOUT_PATHS && count_together(&first, &s->list[i]))
            layout.paths[taken++] = s->list[i].path;
        else
            s->list[kept++] = s->list[i];
    s->count = kept;
    return layout;
}

/* The first row at which `other` starts an episode and `places` does not, or 0. */
static int32_t find_missed_start(rc_places places, rc_places other) {
    const rc_place *own = places.list, *last = own + places.count - 1;
    for (size_t i = 0; i < other.count && other.list->all_rows == last->all_rows; i++) {
        while (own < last && own->first_row < other.list[i].first_row)
            own++;
        if (own->first_row != other.list[i].first_row)
            return other.list[i].first_row;
    }
    return 0;
}

/* The markers that are left are not needed, so a fault in them is none. */
static bool find_doubt(search *s, bool is_doubtful, rc_places *places, rc_error *error) {
    const rc_tree *tree = s->tree;
    const char *divider = places->list->divider;
    if (is_doubtful)
        return (places->doubt =
                    rc_arena_format(tree->arena, "%s is taken to mark the episodes", divider)) ||
               rc_fail_memory(error);
    size_t single = 0;
    for (size_t i = 0; i < places->count; i++)
        single += places->list[i].rows == 1;
    if (2 * single > places->count)
        return (places->doubt = rc_arena_format(
                    tree->arena, "%s marks %zu episodes, and %zu of them have one row", divider,
                    places->count, single)) ||
               rc_fail_memory(error);
    while (s->count > 0) {
        rc_arena scratch = {0};
        rc_layout_spec layout = take_layout(s);
        const char *rival = layout.paths[0], *others = layout.paths[1] ? " or another flag" : "";
        rc_places other = {0};
        bool resumes = false;
        rc_flat_divide(&(rc_tree){tree->store, tree->file, &scratch}, &layout, &other, &resumes,
                       &(rc_error){0});
        int32_t row = resumes ? find_missed_start(*places, other) : 0;
        rc_arena_free(&scratch);
        if (row > 0)
            return (places->doubt = rc_arena_format(
                        tree->arena,
                        "%s marks the episodes, though by %s%s one more starts at row %d", divider,
                        rival, others, row)) ||
                   rc_fail_memory(error);
    }
    return true;
}

/* Environments that were stepped together reset at different rows, so no row divides them all. */
static bool refuse_wide_flags(const search *s, rc_error *error) {
    const rc_array *flags = &s->wide;
    int64_t width = flags->row.elements;
    int32_t block = (int32_t)(BLOCK_BYTES / rc_row_bytes(&flags->row)) + 2;
    void *values = malloc(block * rc_row_bytes(&flags->row));
    bool ok = values || rc_fail_memory(error);
    /* From row 1, since a flag on the very first row may mark a start. */
    for (int64_t first = 1; ok && first + 1 < flags->rows; first += block - 1) {
        rc_rows rows = rc_rows_part((rc_rows){NULL, 0, flags->rows}, (int32_t)first, block);
        ok = rc_array_read(s->tree->store, flags, rows, values, error);
        for (int64_t i = 0; ok && i < (rows.count - 1) * width; i++)
            if (rc_element_at(values, flags->row.dtype, (size_t)i) != 0 &&
                rc_element_at(values, flags->row.dtype, (size_t)(i + width)) == 0)
                ok =
                    rc_array_fail(flags, error,
                                  "flags row %ld, but has %ld columns, as of environments side by "
                                  "side; store their episodes one after another, or if the file is "
                                  "one episode, write layout: file",
                                  first + i / width, width);
    }
    free(values);
    return ok;
}

bool rc_markers_detect(const rc_tree *tree, rc_clue clue, rc_layout_spec *layout, rc_places *places,
                       rc_error *error) {
    if (!clue.at_root)
        return true;
    search s = {.tree = tree, .stream = clue.stream};
    rc_address address;
    /* Else the episode that is opened next says what is wrong with the PATH. */
    if (rc_place_find(tree, &RC_WHOLE_FILE, s.stream, &address, NULL))
        s.stream = address.object;
    if (!find_markers(&s, error))
        return false;
    while (s.count > 0) {
        bool is_doubtful = s.list->is_doubtful;
        rc_layout_spec tried = take_layout(&s);
        bool resumes;
        if (!rc_flat_divide(tree, &tried, places, &resumes, error))
            return false;
        if (resumes) {
            *layout = tried;
            return find_doubt(&s, is_doubtful, places, error);
        }
        *places = (rc_places){0};
    }
    return !s.wide.path || refuse_wide_flags(&s, error);
}

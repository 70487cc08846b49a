/* Finds the markers that divide flat arrays into episodes, where the spec names none. */
#include "daemon/containers/layouts/conventions.h"
#include "daemon/containers/layouts/flat.h"
#include "daemon/containers/layouts/patterns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { BLOCK_BYTES = 1 << 20 };

static const rc_layout_spec one_episode = {.kind = RC_LAYOUT_FILE};

typedef struct candidate {
    rc_layout_kind kind;
    const char *parent, *path;
    int32_t rows; /* -1 behind a link that leads nowhere */
    bool is_doubtful, is_inverted;
} candidate;

typedef struct marker_search {
    const rc_tree *tree;
    rc_detection *clue;
    const char *stream;
    candidate *list; /* the nearest to the stream first, and of those the surest */
    size_t count;
    rc_array wide; /* flags of several columns; zeroed if there are none */
    bool is_wide_inverted;
} marker_search;

/* A group or a table, with its links or its fields of one number. */
typedef struct parent {
    const char *path;
    bool is_beside; /* it is one of rc_marker_groups */
    bool is_table;
    rc_array table;
    rc_names members;
} parent;

static bool list_members(const rc_tree *tree, parent *p, rc_error *error) {
    rc_node_kind kind;
    rc_fields fields = {0};
    if (!rc_tree_kind(tree, p->path, &kind, error))
        return false;
    if (kind != RC_NODE_DATASET)
        return kind != RC_NODE_GROUP || rc_tree_list(tree, p->path, false, &p->members, error);
    if (!rc_array_open(tree, p->path, NULL, false, &p->table, error))
        return false;
    p->is_table = p->table.holds == RC_HOLDS_TABLE;
    if (p->is_table && !rc_array_fields(tree, &p->table, &fields, error))
        return false;
    for (size_t i = 0; i < fields.count; i++)
        if (fields.list[i].row.elements == 1 &&
            !rc_names_add(&p->members, fields.list[i].name, tree->arena, error))
            return false;
    rc_names_sort(p->members);
    return true;
}

static int32_t stream_rows(const marker_search *s) {
    rc_array array;
    return rc_array_open(s->tree, s->stream, NULL, false, &array, NULL) ? array.rows : -1;
}

static bool stream_has_rows(const marker_search *s, int32_t rows) {
    return rows >= 0 && stream_rows(s) == rows;
}

/* Not everything with a marker's name can mark rows: `episode` may be a description. */
static bool judge_link(marker_search *s, candidate *c, rc_array *opened, bool *marks,
                       rc_error *error) {
    rc_node_kind kind;
    rc_array array;
    *marks = false;
    if (!rc_tree_kind(s->tree, c->path, &kind, error))
        return false;
    if (kind != RC_NODE_DATASET)
        return kind != RC_NODE_MISSING ||
               rc_tree_of(s->tree)->has_link(s->tree, c->path, marks, error);
    if (!rc_array_open(s->tree, c->path, NULL, false, &array, error))
        return false;
    *opened = array;
    c->rows = array.rows;
    bool has_numbers = array.holds == RC_HOLDS_NUMBERS && !array.is_single;
    *marks = (has_numbers && array.row.elements == 1) ||
             (c->kind == RC_LAYOUT_IDS && array.has_text_rows && stream_has_rows(s, array.rows));
    bool is_flag = c->kind == RC_LAYOUT_FLAGS || c->kind == RC_LAYOUT_STARTS;
    if (!*marks && is_flag && has_numbers && !array.fault && stream_has_rows(s, array.rows) &&
        (!s->wide.path || c->kind == RC_LAYOUT_FLAGS))
        s->wide = array, s->is_wide_inverted = c->is_inverted;
    return true;
}

/* A name in the singular may as well give the one episode's length, once or in every row. */
static bool lists_episodes(marker_search *s, const candidate *c, const rc_marker *marker) {
    bool is_plural = marker->name[strlen(marker->name) - 1] == 's';
    s->clue->is_marked |= c->rows == 1;
    return is_plural || (c->rows > 1 && abs(stream_rows(s) - c->rows) > 1);
}

/* One that skips rows, or may only have run out of bits, is not certain. */
static bool judge_counter(marker_search *s, candidate *c, const rc_array *array, const char *field,
                          bool *marks, rc_error *error) {
    rc_numbers numbers = {.array = *array};
    rc_pattern pattern = {0};
    if (stream_has_rows(s, c->rows) &&
        !(rc_numbers_choose(s->tree, field, &numbers, error) &&
          rc_pattern_read(s->tree, &numbers, c->rows, true, &pattern, error)) &&
        error->status != RC_ERROR_DATA)
        return false;
    bool counts = pattern.kind == RC_LAYOUT_RESTARTS && !pattern.is_inverted;
    s->clue->is_marked |= counts && pattern.is_pure && pattern.count == 0;
    c->is_doubtful = !pattern.is_pure || pattern.wraps;
    *marks = counts && (pattern.count > 0 || (pattern.is_pure && c->rows > RC_PATTERN_ROWS));
    return true;
}

/* `name` is as the parent spells it. */
static bool add_marker(marker_search *s, const parent *p, const rc_marker *marker, const char *name,
                       rc_error *error) {
    candidate c = {marker->kind,
                   p->path,
                   rc_tree_join(s->tree, p->path, name),
                   p->is_table ? p->table.rows : -1,
                   rc_names_tracks(marker->name) && !p->is_table,
                   rc_marker_path(marker->name) != marker->name};
    bool marks = true;
    rc_array array = p->table;
    if (!c.path)
        return rc_fail_memory(error);
    if ((!p->is_table && !judge_link(s, &c, &array, &marks, error)) ||
        (marks && c.kind == RC_LAYOUT_RESTARTS &&
         !judge_counter(s, &c, &array, p->is_table ? name : NULL, &marks, error)))
        return false;
    if (!marks || (p->is_beside && c.rows >= 0 && !stream_has_rows(s, c.rows)) ||
        (rc_layout_lists_episodes(c.kind) && !lists_episodes(s, &c, marker)))
        return true;
    if ((c.is_inverted && !(c.path = rc_marker_inverted(s->tree->arena, c.path))) ||
        !(s->list = rc_arena_grow(s->tree->arena, s->list, s->count, sizeof c)))
        return rc_fail_memory(error);
    s->list[s->count++] = c;
    return true;
}

static bool add_spellings(marker_search *s, const parent *p, const rc_marker *marker,
                          rc_error *error) {
    const char *name = rc_marker_path(marker->name), *slash = strchr(name, '/');
    bool is_text = false, ok = true;
    if (p->is_table && marker->kind == RC_LAYOUT_IDS &&
        !rc_tree_of(s->tree)->has_text_field(s->tree, p->path, name, &is_text, error))
        return false;
    if (is_text)
        return add_marker(s, p, marker, name, error);
    for (size_t i = 0; ok && i < p->members.count; i++) {
        const char *member = p->members.names[i];
        if (rc_same_name(member, name))
            ok = add_marker(s, p, marker, member, error);
        else if (slash && !p->is_table && strlen(member) == (size_t)(slash - name) &&
                 strncmp(member, name, strlen(member)) == 0)
            ok = add_marker(s, p, marker, name, error);
    }
    return ok;
}

static bool add_markers(marker_search *s, parent *p, rc_error *error) {
    bool ok = p->path ? list_members(s->tree, p, error) : rc_fail_memory(error);
    for (size_t i = 0; ok && i < p->members.count; i++)
        s->clue->names =
            XXH3_64bits_withSeed(p->members.names[i], strlen(p->members.names[i]), s->clue->names);
    for (const rc_marker *marker = rc_markers; ok && marker->kind; marker++)
        ok = (p->is_beside && rc_layout_lists_episodes(marker->kind)) ||
             add_spellings(s, p, marker, error);
    return ok;
}

/* A marker may lie in the stream's table, in any group above it, or in a known one beside those. */
static bool find_markers(marker_search *s, rc_error *error) {
    for (size_t length = strlen(s->stream) + 1; length-- > 0;) {
        if (length > 0 && s->stream[length] && s->stream[length] != '/')
            continue;
        parent above = {.path = rc_arena_format(s->tree->arena, "%.*s", (int)length, s->stream)};
        if (!add_markers(s, &above, error))
            return false;
        for (const char *const *name = rc_marker_groups; *name; name++)
            if (rc_names_contain(above.members, *name) &&
                !add_markers(s,
                             &(parent){rc_tree_join(s->tree, above.path, *name), .is_beside = true},
                             error))
                return false;
    }
    return true;
}

static bool count_together(const candidate *first, const candidate *other) {
    return first->kind == RC_LAYOUT_FLAGS && other->kind == first->kind &&
           (other->parent == first->parent || other->rows == first->rows || other->rows < 0);
}

/* Takes the first candidate off the list, with the flags that count together with it. */
static rc_layout_spec take_layout(marker_search *s) {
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

/* The markers that are left are not needed, so a fault in them is none. But offsets that do not
 * rise show that the lengths beside them are out of order. */
static bool doubt_by_next(marker_search *s, const rc_layout_spec *layout, rc_locations *episodes,
                          rc_error *error) {
    rc_arena scratch = {0};
    rc_layout_spec rival = take_layout(s);
    rc_locations its = {0};
    rc_marking marking;
    bool ok = true;
    if (rc_flat_divide(&(rc_tree){s->tree->store, s->tree->file, &scratch}, &rival, s->stream, &its,
                       &marking, &(rc_error){0}))
        ok = marking != RC_MARKING_MANY ||
             rc_doubt_rival(s->tree, layout, &rival, its, episodes, error);
    else if (rival.kind == RC_LAYOUT_OFFSETS && layout->kind == RC_LAYOUT_LENGTHS)
        ok = rc_doubt_between(s->tree, layout, &one_episode, episodes, error,
                              "%s has the episodes one after another, but %s does not rise from 0",
                              layout->paths[0], rival.paths[0]);
    rc_arena_free(&scratch);
    return ok;
}

static bool find_doubt(marker_search *s, const rc_layout_spec *layout, bool is_doubtful,
                       rc_locations *episodes, rc_error *error) {
    const char *divider = episodes->list->divider;
    if (is_doubtful)
        return rc_doubt_between(s->tree, layout, &one_episode, episodes, error,
                                "%s is taken to mark the episodes", divider);
    size_t single = 0;
    for (size_t i = 0; i < episodes->count; i++)
        single += episodes->list[i].rows == 1;
    if (2 * single > episodes->count)
        return rc_doubt_between(s->tree, layout, &one_episode, episodes, error,
                                "%s marks %zu episodes, and %zu of them have one row", divider,
                                episodes->count, single);
    bool ok = true;
    while (ok && s->count > 0 && !episodes->doubt)
        ok = doubt_by_next(s, layout, episodes, error);
    return ok;
}

/* Environments that were stepped together reset at different rows, so no row divides them all. */
static bool doubt_wide_flags(const marker_search *s, rc_locations *episodes, rc_error *error) {
    const rc_array *flags = &s->wide;
    int64_t width = flags->row.elements, row = 0;
    int32_t block = (int32_t)(BLOCK_BYTES / rc_row_bytes(&flags->row)) + 2;
    void *values = malloc(block * rc_row_bytes(&flags->row));
    bool ok = values || rc_fail_memory(error), clear = s->is_wide_inverted;
    /* From row 1, since a flag on the very first row may mark a start. */
    for (int64_t first = 1; ok && !row && first + 1 < flags->rows; first += block - 1) {
        rc_rows rows = rc_rows_part((rc_rows){NULL, 0, flags->rows}, (int32_t)first, block);
        ok = rc_array_read(s->tree->store, flags, rows, values, error);
        for (int64_t i = 0; ok && !row && i < (rows.count - 1) * width; i++)
            if ((rc_element_at(values, flags->row.dtype, (size_t)i) != 0) != clear &&
                (rc_element_at(values, flags->row.dtype, (size_t)(i + width)) != 0) == clear)
                row = first + i / width;
    }
    free(values);
    if (!ok || !row)
        return ok;
    episodes->doubt = rc_arena_format(
        s->tree->arena,
        "%s: flags row %ld, but has %ld columns, as of environments side by side. Store their "
        "episodes one after another, or if the file is one episode, write `layout: file`",
        flags->path, row, width);
    return episodes->doubt || rc_fail_memory(error);
}

static bool detect(const rc_tree *tree, rc_detection *clue, rc_layout_spec *layout,
                   rc_locations *episodes, rc_error *error) {
    if (!clue->at_root)
        return true;
    marker_search s = {tree, clue, .stream = clue->stream};
    rc_address address;
    /* Else the episode that is opened next says what is wrong with the PATH. */
    if (rc_location_find(tree, &RC_WHOLE_FILE, s.stream, &address, NULL))
        s.stream = address.object;
    if (!find_markers(&s, error))
        return false;
    while (s.count > 0) {
        bool is_doubtful = s.list->is_doubtful;
        rc_layout_spec tried = take_layout(&s);
        rc_locations own = {.detection = episodes->detection};
        rc_marking marking;
        if (!rc_flat_divide(tree, &tried, s.stream, &own, &marking, error))
            return false;
        clue->is_marked |= marking == RC_MARKING_ONE;
        if (marking == RC_MARKING_MANY) {
            *layout = tried;
            *episodes = own;
            return find_doubt(&s, layout, is_doubtful, episodes, error);
        }
    }
    return !s.wide.path || doubt_wide_flags(&s, episodes, error);
}

static bool list(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                 rc_locations *episodes, rc_error *error) {
    return rc_flat_divide(tree, layout, stream, episodes, &(rc_marking){0}, error);
}

const rc_layout_reader rc_flat_reader = {.list = list, .detect = detect};

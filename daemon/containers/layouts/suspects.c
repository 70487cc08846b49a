#include "daemon/containers/layouts/suspects.h"

#include "daemon/base/naming.h"
#include "daemon/base/select.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/containers/layouts/flat.h"
#include "daemon/containers/layouts/patterns.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

enum { SHORTEST_EPISODE = 5, REACH = 8, MOST_VOTERS = 8, WIDEST_VOTER = 256 };

typedef struct suspect_search {
    const rc_tree *tree; /* with a scratch arena */
    const rc_contents *contents;
    const rc_array *stream;
    rc_cleared_paths *cleared;
} suspect_search;

/* Columns that change with every row, counted at each start of an episode. */
typedef struct votes {
    int64_t cast, jumps, leaps;
} votes;

static void vote(const rc_array *array, const void *rows, int32_t count, int32_t start, votes *v) {
    size_t width = (size_t)array->row.elements;
    for (size_t column = 0; column < width; column++) {
        double steps[2 * REACH], across = 0;
        int32_t moving = 0;
        for (int32_t i = 1; i < count; i++) {
            size_t at = i * width + column;
            double step = fabs(rc_element_double(rows, array->row.dtype, at) -
                               rc_element_double(rows, array->row.dtype, at - width));
            if (i == start)
                across = step;
            else if (step > 0)
                steps[moving++] = step;
        }
        if (2 * moving < count)
            continue;
        double usual = rc_median(steps, moving);
        v->cast++;
        v->jumps += across > 3 * usual;
        v->leaps += across > 20 * usual;
    }
}

static bool poll_array(const suspect_search *s, const rc_array *array, const rc_pattern *p,
                       votes *v, rc_error *error) {
    void *rows = rc_arena_array(s->tree->arena, (size_t)2 * REACH, rc_row_bytes(&array->row));
    if (!rows)
        return rc_fail_memory(error);
    for (int32_t i = 0; i < p->count && i < RC_PATTERN_STARTS; i++) {
        int32_t first = p->starts[i] > REACH ? p->starts[i] - REACH : 0;
        rc_rows near = rc_rows_part((rc_rows){NULL, 0, array->rows}, first, 2 * REACH);
        if (!rc_array_read(s->tree->store, array, near, rows, error))
            return error->status == RC_ERROR_DATA;
        vote(array, rows, near.count, p->starts[i] - first, v);
    }
    return true;
}

/* A reset moves most of what is measured. A phase or a contact moves little of it. */
static bool data_jumps(const suspect_search *s, const char *marker, const rc_pattern *p,
                       bool *jumps, rc_error *error) {
    votes v = {0};
    int polled = 0;
    for (size_t i = 0; i < s->contents->count && polled < MOST_VOTERS; i++) {
        const rc_array *array = &s->contents->entries[i].array;
        if (array->fault || array->rows != s->stream->rows || strcmp(array->object, marker) == 0 ||
            !rc_dtype_is_float(array->row.dtype) || array->row.elements > WIDEST_VOTER)
            continue;
        polled++;
        if (!poll_array(s, array, p, &v, error))
            return false;
    }
    *jumps = 2 * v.jumps > v.cast && (v.jumps >= 3 || v.leaps == v.cast);
    return true;
}

/* A column that has been sporadic in one file is anchored in another only by chance. */
static bool is_cleared(const rc_cleared_paths *cleared, uint64_t name) {
    for (size_t i = 0; i < cleared->count; i++)
        if (cleared->hashes[i] == name)
            return true;
    return false;
}

/* Equal lengths are also those of a trigger, a gait or a counter that wraps. */
static bool speaks_for_itself(const rc_pattern *p, rc_hint hint) {
    bool is_regular = p->count > 1 && p->longest - p->shortest <= 1;
    bool ends_with_arrays = p->kind == RC_LAYOUT_FLAGS || rc_layout_lists_episodes(p->kind);
    int32_t length = p->last_start / p->count;
    return hint != RC_HINT_PART && p->is_anchored && length >= SHORTEST_EPISODE &&
           (!is_regular || hint == RC_HINT_WEAK || (ends_with_arrays && length >= RC_TELLING_ROWS));
}

static bool judge(const suspect_search *s, const char *path, const rc_pattern *p, bool *is_suspect,
                  rc_error *error) {
    rc_hint hint = rc_hint_of(path);
    bool is_flag = p->kind == RC_LAYOUT_FLAGS || p->kind == RC_LAYOUT_STARTS;
    *is_suspect =
        !p->wraps && (hint == RC_HINT_EPISODES ? p->is_pure || !is_flag
                                               : hint == RC_HINT_ENDS && p->kind != RC_LAYOUT_IDS);
    bool may_skip = p->kind == RC_LAYOUT_RESTARTS && hint == RC_HINT_WEAK;
    /* Ids of two episodes are a gripper that closes. */
    if (*is_suspect || !(p->is_pure || may_skip) || p->last_start < 2 * p->count ||
        (p->kind == RC_LAYOUT_IDS && p->count < 2))
        return true;
    uint64_t name = XXH3_64bits(path, strlen(path));
    rc_cleared_paths *cleared = s->cleared;
    bool was_cleared = is_cleared(cleared, name);
    *is_suspect = !was_cleared && !p->wraps && speaks_for_itself(p, hint);
    if (!*is_suspect && !data_jumps(s, path, p, is_suspect, error))
        return false;
    if (!*is_suspect && !was_cleared && cleared->count < RC_REMEMBERED)
        cleared->hashes[cleared->count++] = name;
    return true;
}

/* What cannot be read marks nothing; if the spec uses it, its episode says so. */
static bool examine(const suspect_search *s, const rc_entry *entry, const char *field,
                    rc_layout_spec *suspect, rc_error *error) {
    const char *path = rc_tree_join(s->tree, entry->name, field ? field : "");
    rc_numbers numbers = {.array = entry->array};
    rc_pattern pattern;
    bool is_suspect = false;
    if (!path)
        return rc_fail_memory(error);
    bool is_clock = rc_name_is_clock(path) || rc_name_ends_in(path, "clock elapsed");
    if (!rc_numbers_choose(s->tree, field, &numbers, error) ||
        !rc_pattern_read(s->tree, &numbers, s->stream->rows, is_clock, &pattern, error))
        return error->status == RC_ERROR_DATA;
    if (pattern.count > 0 && !judge(s, path, &pattern, &is_suspect, error))
        return false;
    if (is_suspect && pattern.is_inverted && !(path = rc_marker_inverted(s->tree->arena, path)))
        return rc_fail_memory(error);
    /* A first episode of one row makes ends look like starts. */
    if (pattern.kind == RC_LAYOUT_STARTS && rc_hint_of(path) == RC_HINT_ENDS)
        pattern.kind = RC_LAYOUT_FLAGS;
    if (is_suspect)
        *suspect = (rc_layout_spec){pattern.kind, {path}};
    return true;
}

typedef struct doubt_target {
    const rc_tree *tree; /* with the lasting arena */
    const rc_layout_spec *layout;
    rc_locations *episodes;
} doubt_target;

static bool is_in_use(const rc_layout_spec *layout, const char *marker) {
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS && layout->paths[i]; i++)
        if (strcmp(rc_marker_path(layout->paths[i]), rc_marker_path(marker)) == 0)
            return true;
    return false;
}

/* Beside flags that divide the file, it matters only if it shows ends that those lack. */
static bool weigh(const suspect_search *s, rc_layout_spec suspect, doubt_target f,
                  rc_error *error) {
    rc_locations own = {0};
    rc_marking marking;
    if (!suspect.kind || is_in_use(f.layout, suspect.paths[0]))
        return true;
    if (!rc_flat_divide(s->tree, &suspect, s->stream->object, &own, &marking, error))
        return error->status == RC_ERROR_DATA;
    if (marking != RC_MARKING_MANY || 2 * own.count > (size_t)s->stream->rows)
        return true;
    if (f.episodes->list->divider)
        return rc_doubt_rival(f.tree, f.layout, &suspect, own, f.episodes, error);
    return rc_doubt_between(f.tree, &suspect, f.layout, f.episodes, error,
                            "%s looks like a marker of %zu episodes, but the file would be one",
                            rc_marker_path(suspect.paths[0]), own.count);
}

static bool try_entry(const suspect_search *s, const rc_entry *entry, doubt_target f,
                      rc_error *error) {
    const rc_array *array = &entry->array;
    rc_layout_spec suspect = {0};
    rc_fields fields = {0};
    if (array->has_text_rows && array->rows == s->stream->rows &&
        rc_hint_of(entry->name) == RC_HINT_EPISODES)
        return weigh(s, (rc_layout_spec){RC_LAYOUT_IDS, {entry->name}}, f, error);
    if (array->fault || array->is_single)
        return true;
    if (array->holds == RC_HOLDS_NUMBERS && array->row.elements <= 2)
        return examine(s, entry, NULL, &suspect, error) && weigh(s, suspect, f, error);
    if (array->holds == RC_HOLDS_TABLE && !rc_array_fields(s->tree, array, &fields, error))
        return error->status == RC_ERROR_DATA;
    for (size_t i = 0; i < fields.count && !f.episodes->doubt; i++) {
        suspect = (rc_layout_spec){0};
        if (fields.list[i].row.elements == 1 &&
            !(examine(s, entry, fields.list[i].name, &suspect, error) &&
              weigh(s, suspect, f, error)))
            return false;
    }
    return true;
}

/* A short list of lengths or ends may be kept as an attribute. */
static bool try_attributes(const suspect_search *s, doubt_target f, rc_error *error) {
    rc_names names;
    if (!rc_tree_list_attributes(s->tree, "", &names, error))
        return error->status == RC_ERROR_DATA;
    bool ok = true;
    for (size_t i = 0; ok && !f.episodes->doubt && i < names.count; i++) {
        rc_entry entry = {.name = rc_arena_format(s->tree->arena, "@%s", names.names[i])};
        if (!entry.name)
            return rc_fail_memory(error);
        ok = rc_array_open(s->tree, "", names.names[i], false, &entry.array, error)
                 ? entry.array.holds != RC_HOLDS_NUMBERS || try_entry(s, &entry, f, error)
                 : error->status == RC_ERROR_DATA;
    }
    return ok;
}

bool rc_suspects_find(const rc_tree *tree, const rc_layout_spec *layout, const rc_array *stream,
                      const rc_contents *contents, rc_cleared_paths *cleared,
                      rc_locations *episodes, rc_error *error) {
    rc_arena scratch = {0};
    suspect_search s = {&(rc_tree){tree->store, tree->file, &scratch}, contents, stream, cleared};
    bool ok = true;
    /* Twice: of several suspects, one that is named like a marker is offered. */
    for (size_t i = 0; ok && !episodes->doubt && i < 2 * contents->count; i++) {
        const rc_entry *entry = &contents->entries[i % contents->count];
        if ((rc_hint_of(entry->name) >= RC_HINT_WEAK) == (i < contents->count))
            ok = try_entry(&s, entry, (doubt_target){tree, layout, episodes}, error);
    }
    ok = ok &&
         (episodes->doubt || try_attributes(&s, (doubt_target){tree, layout, episodes}, error));
    rc_arena_free(&scratch);
    return ok;
}

/* Files that keep many episodes one after another in the same arrays. */
#include "daemon/dataset/layouts/readers.h"
#include "daemon/dataset/view.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_ROWS = 1 << 16 };

typedef struct dividing {
    const rc_tree *tree;
    rc_layout_kind kind;
    rc_view views[RC_MAX_LAYOUT_PATHS];
    int view_count;
    bool by_text;      /* the marker is ids that are strings */
    const char *field; /* of those, if they lie in a table */
    rc_places *places;
    int32_t start; /* of the episode at hand */
    /* A flag that is set from a success to the end marks no second episode. */
    bool resumes;
} dividing;

static bool end_episode(dividing *d, int32_t end, rc_error *error) {
    if (d->places->count == RC_MAX_EPISODES)
        return rc_array_fail(&d->views[0].array, error, "marks more than %d episodes",
                             RC_MAX_EPISODES);
    char digits[24];
    snprintf(digits, sizeof digits, "%zu", d->places->count);
    rc_place place = {.group = "",
                      .suffix = "",
                      .name = rc_numbered_name(d->tree->arena, digits),
                      .divider = d->views[0].array.path,
                      .first_row = d->start,
                      .rows = end - d->start};
    d->start = end;
    return place.name ? rc_places_add(d->places, place, d->tree->arena, error)
                      : rc_fail_memory(error);
}

static bool take_row(dividing *d, int32_t row, long double before, long double value,
                     rc_error *error) {
    if (!rc_layout_lists_episodes(d->kind)) {
        bool starts = row > 0 && (d->kind == RC_LAYOUT_FLAGS    ? before != 0
                                  : d->kind == RC_LAYOUT_STARTS ? value != 0
                                                                : value != before);
        d->resumes |= starts && (d->kind != RC_LAYOUT_FLAGS || value == 0);
        return !starts || end_episode(d, row, error);
    }
    d->resumes = true;
    long double end = d->kind == RC_LAYOUT_ENDS ? value : d->start + value;
    if (end > d->start && end < INT32_MAX && end == floorl(end))
        return end_episode(d, (int32_t)end, error);
    return rc_array_fail(&d->views[0].array, error, "row %d is %.12Lg, but the %s", row, value,
                         d->kind == RC_LAYOUT_ENDS
                             ? "ends of episodes are whole numbers that rise from above 0"
                             : "lengths of episodes are whole numbers above 0");
}

/* Of several flags, any that is set counts. */
static bool read_block(const dividing *d, int32_t first, int32_t count, long double *values,
                       rc_error *error) {
    long double *own = values + BLOCK_ROWS;
    for (int v = 0; v < d->view_count; v++) {
        rc_view part = d->views[v];
        part.array.first_row = first;
        part.array.rows = count;
        if (!rc_view_read_column(d->tree->store, &part, own, error))
            return false;
        for (int32_t i = 0; i < count; i++) {
            if (isnan(own[i]))
                return rc_array_fail(&part.array, error, "marks the episodes, but row %d is NaN",
                                     first + i);
            values[i] = v == 0 || values[i] == 0 ? own[i] : values[i];
        }
    }
    return true;
}

static bool take_numbers(dividing *d, rc_error *error) {
    int32_t rows = d->views[0].array.rows;
    long double *values = calloc((size_t)2 * BLOCK_ROWS, sizeof *values), before = 0;
    bool ok = values || rc_fail_memory(error);
    for (int64_t first = 0; ok && first < rows; first += BLOCK_ROWS) {
        int32_t count = (int32_t)(rows - first < BLOCK_ROWS ? rows - first : BLOCK_ROWS);
        ok = read_block(d, (int32_t)first, count, values, error);
        for (int32_t i = 0; ok && i < count; before = values[i++])
            ok = take_row(d, (int32_t)first + i, before, values[i], error);
    }
    free(values);
    return ok;
}

static bool take_texts(dividing *d, rc_error *error) {
    rc_arena scratch = {0};
    rc_names ids;
    bool ok = rc_tree_field_strings(&(rc_tree){d->tree->store, d->tree->file, &scratch},
                                    d->views[0].array.object, d->field, &ids, error);
    for (size_t row = 1; ok && row < ids.count; row++)
        ok = take_row(d, (int32_t)row, 0, strcmp(ids.names[row - 1], ids.names[row]) != 0, error);
    rc_arena_free(&scratch);
    return ok;
}

static bool divide(dividing *d, rc_error *error) {
    bool ok = (d->by_text ? take_texts : take_numbers)(d, error) &&
              (rc_layout_lists_episodes(d->kind) || end_episode(d, d->views[0].array.rows, error));
    for (size_t i = 0; ok && i < d->places->count; i++)
        d->places->list[i].all_rows = d->start;
    return ok;
}

static bool open_marker(dividing *d, const char *path, rc_error *error) {
    rc_view *view = &d->views[d->view_count++];
    const rc_array *array = &view->array, *first = &d->views[0].array;
    rc_address address;
    if (!rc_place_find(d->tree, &RC_WHOLE_FILE, path, &address, error) ||
        !rc_array_open(d->tree, address.object, address.attribute, false, &view->array, error))
        return false;
    if (array->rows == 0)
        return rc_fail(error, RC_ERROR_DATA, "%s holds no episodes: %s has no rows; leave it out",
                       array->file->path, path);
    d->by_text = d->kind == RC_LAYOUT_IDS && array->has_text_rows && !address.field;
    if (d->kind == RC_LAYOUT_IDS && array->holds == RC_HOLDS_TABLE && address.field &&
        !rc_tree_has_text_field(d->tree, address.object, address.field, &d->by_text, error))
        return false;
    if (d->by_text) {
        d->field = address.field;
        view->array.path = rc_tree_join(d->tree, address.object, d->field ? d->field : "");
        return array->path || rc_fail_memory(error);
    }
    if (!rc_view_choose(d->tree, address.field, &(rc_source_spec){0}, view, error))
        return false;
    if (view->row.elements != 1)
        return rc_array_fail(array, error, "marks the episodes, so it must have one number a row");
    return array->rows == first->rows || rc_array_fail(array, error, "has %d rows, but %s has %d",
                                                       array->rows, first->path, first->rows);
}

/* A flag may be absent, but one that is there and cannot be read would hide ends of episodes. */
static bool open_markers(dividing *d, const rc_layout_spec *layout, rc_error *error) {
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS && layout->paths[i]; i++) {
        bool present;
        if (!rc_place_holds(d->tree, &RC_WHOLE_FILE, layout->paths[i], &present, error) ||
            (!present && !rc_tree_has_link(d->tree, layout->paths[i], &present, error)) ||
            (present && !open_marker(d, layout->paths[i], error)))
            return false;
    }
    /* With none present, this says what is there instead. */
    return d->view_count > 0 || open_marker(d, layout->paths[0], error);
}

bool rc_flat_divide(const rc_tree *tree, rc_layout_spec *layout, rc_places *places, bool *resumes,
                    rc_error *error) {
    dividing d = {.tree = tree, .kind = layout->kind, .places = places};
    if (!open_markers(&d, layout, error) || !divide(&d, error))
        return false;
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS; i++)
        layout->paths[i] = i < d.view_count ? d.views[i].array.path : NULL;
    *resumes = d.resumes;
    return true;
}

static bool list(const rc_tree *tree, rc_layout_spec *layout, rc_places *places, rc_error *error) {
    return rc_flat_divide(tree, layout, places, &(bool){0}, error);
}

const rc_layout_reader rc_flat_reader = {.list = list, .detect = rc_markers_detect};

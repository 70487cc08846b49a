#include "daemon/containers/layouts/flat.h"

#include "daemon/containers/layouts/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_ROWS = 1 << 16 };

typedef struct dividing {
    const rc_tree *tree;
    rc_layout_kind kind;
    rc_numbers markers[RC_MAX_LAYOUT_PATHS];
    bool is_inverted[RC_MAX_LAYOUT_PATHS];
    int marker_count;
    bool by_text;      /* the marker is ids that are strings */
    const char *field; /* of those, if they lie in a table */
    rc_locations *episodes;
    int32_t start;    /* of the episode at hand */
    long double last; /* of the values so far */
    /* Of a counter: the range of its values, and of those that it repeats. */
    long double least, most, least_repeated, most_repeated;
    /* A flag that is set from a success to the end marks no second episode. */
    bool resumes;
} dividing;

static bool end_episode(dividing *d, int32_t end, rc_error *error) {
    if (d->episodes->count == RC_MAX_EPISODES)
        return rc_array_fail(&d->markers[0].array, error, "marks more than %d episodes",
                             RC_MAX_EPISODES);
    char digits[24];
    snprintf(digits, sizeof digits, "%zu", d->episodes->count);
    rc_location episode = {.group = "",
                           .suffix = "",
                           .name = rc_numbered_name(d->tree->arena, digits),
                           .divider = d->markers[0].array.path,
                           .first_row = d->start,
                           .rows = end - d->start};
    d->start = end;
    return episode.name ? rc_locations_add(d->episodes, episode, d->tree->arena, error)
                        : rc_fail_memory(error);
}

static bool take_listed(dividing *d, int32_t row, long double value, rc_error *error) {
    rc_layout_kind kind = d->kind;
    long double end = value + (kind == RC_LAYOUT_LENGTHS ? d->start : kind == RC_LAYOUT_LAST_ROWS);
    d->resumes = true;
    if (kind == RC_LAYOUT_OFFSETS && row == 0
            ? end == 0
            : end >= d->start && end < INT32_MAX && end == floorl(end))
        return (kind == RC_LAYOUT_OFFSETS && row == 0) || end_episode(d, (int32_t)end, error);
    return rc_array_fail(&d->markers[0].array, error,
                         "row %d is %.12Lg, but the %s of episodes are whole numbers %s", row,
                         value, kind == RC_LAYOUT_LAST_ROWS ? "last rows" : rc_layout_name(kind),
                         kind == RC_LAYOUT_ENDS      ? "that rise from 0 or above"
                         : kind == RC_LAYOUT_OFFSETS ? "that rise from 0"
                         : kind == RC_LAYOUT_LENGTHS ? "of 0 or more"
                                                     : "that rise");
}

static bool survey_counter(dividing *d, int32_t row, long double before, long double value,
                           rc_error *error) {
    (void)error;
    if (row == 0)
        d->least = d->least_repeated = INFINITY, d->most = d->most_repeated = -INFINITY;
    d->least = fminl(d->least, value);
    d->most = fmaxl(d->most, value);
    if (row > 0 && value == before) {
        d->least_repeated = fminl(d->least_repeated, value);
        d->most_repeated = fmaxl(d->most_repeated, value);
    }
    return true;
}

/* An episode of one row repeats the least value, or a countdown's limit. A counter that is slower
 * than the rows repeats others too. */
static bool restarts(const dividing *d, long double before, long double value) {
    bool falls = d->is_inverted[0];
    if (value != before)
        return falls == (value > before);
    return d->most_repeated == d->least || (falls && d->least_repeated == d->most);
}

static bool take_row(dividing *d, int32_t row, long double before, long double value,
                     rc_error *error) {
    if (rc_layout_lists_episodes(d->kind))
        return take_listed(d, row, value, error);
    d->last = value;
    bool starts = row > 0 && (d->kind == RC_LAYOUT_FLAGS    ? before != 0
                              : d->kind == RC_LAYOUT_STARTS ? value != 0
                              : d->kind == RC_LAYOUT_IDS    ? value != before
                                                            : restarts(d, before, value));
    d->resumes |= starts && (d->kind != RC_LAYOUT_FLAGS || value == 0);
    return !starts || end_episode(d, row, error);
}

/* Of several flags, any that is set counts. */
static bool read_block(const dividing *d, int32_t first, int32_t count, long double *values,
                       rc_error *error) {
    void *raw = values + count;
    for (int v = 0; v < d->marker_count; v++) {
        const rc_numbers *marker = &d->markers[v];
        if (!rc_numbers_read(d->tree, marker, (rc_rows){NULL, first, count}, raw, error))
            return false;
        for (int32_t i = 0; i < count; i++) {
            long double own = rc_element_at(raw, marker->dtype, (size_t)i);
            if (isnan(own))
                return rc_array_fail(&marker->array, error, "marks the episodes, but row %d is NaN",
                                     first + i);
            own = d->is_inverted[v] && d->kind != RC_LAYOUT_RESTARTS ? own == 0 : own;
            values[i] = v == 0 || values[i] == 0 ? own : values[i];
        }
    }
    return true;
}

typedef bool row_taker(dividing *d, int32_t row, long double before, long double value,
                       rc_error *error);

static bool take_numbers(dividing *d, row_taker *take, rc_error *error) {
    int32_t rows = d->markers[0].array.rows;
    long double *values =
                    calloc((size_t)2 * (rows < BLOCK_ROWS ? rows : BLOCK_ROWS), sizeof *values),
                before = 0;
    bool ok = values || rc_fail_memory(error);
    for (int64_t first = 0; ok && first < rows; first += BLOCK_ROWS) {
        int32_t count = (int32_t)(rows - first < BLOCK_ROWS ? rows - first : BLOCK_ROWS);
        ok = read_block(d, (int32_t)first, count, values, error);
        for (int32_t i = 0; ok && i < count; before = values[i++])
            ok = take(d, (int32_t)first + i, before, values[i], error);
    }
    free(values);
    return ok;
}

static bool take_texts(dividing *d, rc_error *error) {
    rc_arena scratch = {0};
    rc_names ids;
    bool ok = rc_tree_of(d->tree)->strings(&(rc_tree){d->tree->store, d->tree->file, &scratch},
                                           d->markers[0].array.object, d->field, &ids, error);
    for (size_t row = 1; ok && row < ids.count; row++)
        ok = take_row(d, (int32_t)row, 0, strcmp(ids.names[row - 1], ids.names[row]) != 0, error);
    rc_arena_free(&scratch);
    return ok;
}

/* Offsets leave the last episode to run to the end of the arrays. */
static bool end_with_stream(dividing *d, const char *stream, rc_error *error) {
    rc_address address;
    rc_array array;
    if (!rc_location_find(d->tree, &RC_WHOLE_FILE, stream, &address, error) ||
        !rc_array_open(d->tree, address.object, address.attribute, false, &array, error))
        return false;
    return (array.rows <= d->start && d->start > 0) ||
           (array.rows > 0 ? end_episode(d, array.rows, error)
                           : rc_array_fail(&array, error, "has no rows"));
}

static bool divide(dividing *d, const char *stream, rc_error *error) {
    bool ok = (d->kind != RC_LAYOUT_RESTARTS || take_numbers(d, survey_counter, error)) &&
              (d->by_text ? take_texts(d, error) : take_numbers(d, take_row, error)) &&
              (d->kind == RC_LAYOUT_OFFSETS ? end_with_stream(d, stream, error)
                                            : rc_layout_lists_episodes(d->kind) ||
                                                  end_episode(d, d->markers[0].array.rows, error));
    for (size_t i = 0; ok && i < d->episodes->count; i++)
        d->episodes->list[i].all_rows = d->start;
    return ok;
}

static const char *path_of(const dividing *d, const char *marker) {
    return d->kind == RC_LAYOUT_IDS || rc_layout_lists_episodes(d->kind) ? marker
                                                                         : rc_marker_path(marker);
}

static bool open_marker(dividing *d, const char *marker, rc_error *error) {
    const char *path = path_of(d, marker);
    d->is_inverted[d->marker_count] = path != marker;
    rc_numbers *numbers = &d->markers[d->marker_count++];
    const rc_array *array = &numbers->array, *first = &d->markers[0].array;
    rc_address address;
    if (!rc_location_find(d->tree, &RC_WHOLE_FILE, path, &address, error) ||
        !rc_array_open(d->tree, address.object, address.attribute, false, &numbers->array, error))
        return false;
    if (array->rows == 0)
        return rc_fail(error, RC_ERROR_DATA, "%s holds no episodes: %s has no rows; leave it out",
                       array->file->path, path);
    d->by_text = d->kind == RC_LAYOUT_IDS && array->has_text_rows && !address.field;
    if (d->kind == RC_LAYOUT_IDS && array->holds == RC_HOLDS_TABLE && address.field &&
        !rc_tree_of(d->tree)->has_text_field(d->tree, address.object, address.field, &d->by_text,
                                             error))
        return false;
    if (d->by_text) {
        d->field = address.field;
        numbers->array.path = rc_tree_join(d->tree, address.object, d->field ? d->field : "");
        return array->path || rc_fail_memory(error);
    }
    if (!rc_numbers_choose(d->tree, address.field, numbers, error))
        return false;
    /* A row may be an episode's start and then its end, as in CALVIN. */
    if (d->kind == RC_LAYOUT_OFFSETS && !address.field && array->row.rank == 1 &&
        numbers->width == 2)
        numbers->width = 1, numbers->stride *= 2;
    if (numbers->width != 1)
        return rc_array_fail(array, error, "marks the episodes, so it must have one number a row");
    return array->rows == first->rows || rc_array_fail(array, error, "has %d rows, but %s has %d",
                                                       array->rows, first->path, first->rows);
}

/* A flag may be absent, but one that is there and cannot be read would hide ends of episodes. */
static bool open_markers(dividing *d, const rc_layout_spec *layout, rc_error *error) {
    for (int i = 0; i == 0 || (i < RC_MAX_LAYOUT_PATHS && layout->paths[i]); i++) {
        const char *path = path_of(d, layout->paths[i]);
        bool present;
        if (!rc_location_holds(d->tree, &RC_WHOLE_FILE, path, &present, error) ||
            (!present && !rc_tree_of(d->tree)->has_link(d->tree, path, &present, error)) ||
            (present && !open_marker(d, layout->paths[i], error)))
            return false;
    }
    /* With none present, this says what is there instead. */
    return d->marker_count > 0 || open_marker(d, layout->paths[0], error);
}

bool rc_flat_divide(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                    rc_locations *episodes, rc_marking *marking, rc_error *error) {
    dividing d = {.tree = tree, .kind = layout->kind, .episodes = episodes};
    if (!open_markers(&d, layout, error) || !divide(&d, stream, error))
        return false;
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS; i++) {
        layout->paths[i] = i < d.marker_count ? d.markers[i].array.path : NULL;
        if (d.is_inverted[i] &&
            !(layout->paths[i] = rc_marker_inverted(tree->arena, layout->paths[i])))
            return rc_fail_memory(error);
    }
    bool is_one = episodes->count == 1 && (d.kind != RC_LAYOUT_FLAGS || d.last != 0);
    *marking = d.resumes ? RC_MARKING_MANY : is_one ? RC_MARKING_ONE : RC_MARKING_NONE;
    return true;
}

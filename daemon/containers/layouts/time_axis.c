#include "daemon/containers/layouts/time_axis.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/containers/layouts/metadata.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COMPARED_EPISODES = 32 };

typedef struct length {
    const char *name;
    double steps;
    bool is_clock;
} length;

typedef struct lengths {
    const rc_tree *tree; /* with a scratch arena */
    length *list;
    size_t count;
} lengths;

static bool add(lengths *l, length own, rc_error *error) {
    if (!(own.steps >= 2))
        return true;
    if (!(l->list = rc_arena_grow(l->tree->arena, l->list, l->count, sizeof own)))
        return rc_fail_memory(error);
    l->list[l->count++] = own;
    return true;
}

static bool add_attributes(lengths *l, const char *object, rc_error *error) {
    rc_names names;
    bool ok =
        object ? rc_tree_list_attributes(l->tree, object, &names, error) : rc_fail_memory(error);
    for (size_t i = 0; ok && i < names.count; i++) {
        const char *name = names.names[i], *text = NULL;
        ok = rc_quantity_of(name) != RC_QUANTITY_LENGTH ||
             (rc_tree_attribute(l->tree, object, name, &text, error) &&
              (!text || add(l, (length){name, strtod(text, NULL), false}, error)));
    }
    return ok;
}

static bool add_dataset(lengths *l, const rc_entry *entry, rc_error *error) {
    const rc_array *array = &entry->array;
    if (array->holds != RC_HOLDS_NUMBERS)
        return true;
    if (array->rows > 1 || array->row.elements > 1) {
        double stamps = array->rows > 1 ? array->rows : (double)array->row.elements;
        bool is_vector = array->rows == 1 || array->row.elements == 1;
        return !is_vector || stamps < RC_TELLING_ROWS || !rc_name_is_clock(entry->name) ||
               add(l, (length){entry->name, stamps, true}, error);
    }
    rc_array single;
    uint64_t steps;
    if (rc_quantity_of(rc_last_part(entry->name)) != RC_QUANTITY_LENGTH)
        return true;
    if (!rc_array_open(l->tree, array->object, NULL, true, &single, error))
        return false;
    return single.fault ||
           (rc_array_read(l->tree->store, &single, (rc_rows){NULL, 0, 1}, &steps, error) &&
            add(l, (length){entry->name, rc_element_double(&steps, single.row.dtype, 0), false},
                error));
}

static bool add_all(lengths *l, const char *object, const rc_contents *contents, rc_error *error) {
    bool ok = true;
    for (size_t end = 0; ok && end <= strlen(object); end++)
        if (end == 0 || !object[end] || object[end] == '/')
            ok =
                add_attributes(l, rc_arena_format(l->tree->arena, "%.*s", (int)end, object), error);
    for (size_t i = 0; ok && i < contents->count; i++)
        ok = add_dataset(l, &contents->entries[i], error);
    return ok;
}

/* Observations may have one row more. */
static bool is_first_axis(const lengths *l, const rc_array *array) {
    for (size_t i = 0; i < l->count; i++)
        if (fabs(l->list[i].steps - array->rows) <= 1)
            return true;
    return false;
}

static const length *find_other_axis(const lengths *l, const rc_array *array) {
    for (const length *own = l->list; own < l->list + l->count; own++)
        for (int axis = 0; axis < array->row.rank; axis++) {
            double more = (double)array->row.shape[axis] - own->steps;
            if (more == 0 || (more == 1 && own->steps >= RC_TELLING_ROWS && !own->is_clock))
                return own;
        }
    return NULL;
}

static bool is_for_each_step(const rc_entry *entry) {
    return rc_row_is_image(&entry->array.row) || rc_role_of(entry->name) == RC_ROLE_LAST ||
           rc_name_ends_in(entry->name,
                           "action actions obs observation observations reward rewards");
}

/* What has a value for each step, and the stated length on no axis, shows that it is no length. */
static bool has_companion(const lengths *l, const rc_array *array, const rc_contents *contents) {
    for (const rc_entry *e = contents->entries; e < contents->entries + contents->count; e++)
        if (!e->array.fault && abs(e->array.rows - array->rows) <= 1 && is_for_each_step(e) &&
            !find_other_axis(l, &e->array))
            return true;
    return false;
}

/* Episodes differ in their steps, and not in their joints. What cannot be opened shows nothing. */
static bool differs_in_rows(const rc_tree *tree, const char *object, const rc_array *own) {
    rc_array other;
    return rc_array_open(tree, object, NULL, false, &other, &(rc_error){0}) && !other.fault &&
           other.rows != own->rows && rc_row_same_shape(&other.row, &own->row);
}

static bool varies_in_rows(const rc_tree *tree, const rc_entry *entry, rc_locations episodes,
                           rc_names files) {
    rc_address address;
    rc_error ignored;
    for (size_t i = 0; i < episodes.count && i < COMPARED_EPISODES; i++)
        if (rc_location_find(tree, &episodes.list[i], entry->name, &address, &ignored) &&
            differs_in_rows(tree, address.object, &entry->array))
            return true;
    rc_tree other = *tree;
    for (size_t i = 0; i < files.count && i < COMPARED_EPISODES; i++)
        if (rc_file_stat(files.names[i], tree->arena, &other.file, &ignored) &&
            differs_in_rows(&other, entry->array.object, &entry->array))
            return true;
    return false;
}

/* One array with time first shows the file's habit, and then a match elsewhere is chance. */
static bool judge(const rc_tree *tree, const lengths *l, const rc_contents *streams,
                  const rc_contents *contents, rc_names files, rc_locations *episodes,
                  rc_error *error) {
    const rc_entry *suspect = NULL;
    const length *stated = NULL;
    for (const rc_entry *e = streams->entries; e < streams->entries + streams->count; e++) {
        const rc_array *array = &e->array;
        if (array->fault || array->holds != RC_HOLDS_NUMBERS || array->row.elements == 1 ||
            rc_role_of(e->name) == RC_ROLE_ACROSS)
            continue;
        if (is_first_axis(l, array))
            return true;
        if (!stated && !rc_row_is_image(&array->row) && (stated = find_other_axis(l, array)))
            suspect = e;
    }
    if (!suspect || (!stated->is_clock && (has_companion(l, &suspect->array, contents) ||
                                           varies_in_rows(l->tree, suspect, *episodes, files))))
        return true;
    const rc_array *turned = &suspect->array;
    episodes->doubt = rc_arena_format(
        tree->arena,
        "%s has the shape [%d, %s, but %s %s %.0f%s, so time does not seem to be its first axis. "
        "Store it with time first, or if it is one value for the episode, give its stream "
        "`constant: whole`",
        turned->path, turned->rows, rc_shape_text(turned->row.shape, turned->row.rank).text + 1,
        stated->name, stated->is_clock ? "has" : "is", stated->steps,
        stated->is_clock ? " stamps" : "");
    return episodes->doubt || rc_fail_memory(error);
}

bool rc_time_axis_check(const rc_tree *tree, const rc_contents *streams,
                        const rc_contents *contents, rc_names files, rc_locations *episodes,
                        rc_error *error) {
    rc_arena scratch = {0};
    lengths l = {.tree = &(rc_tree){tree->store, tree->file, &scratch}};
    bool ok = add_all(&l, streams->count ? streams->entries->array.object : "", contents, error)
                  ? judge(tree, &l, streams, contents, files, episodes, error)
                  : error->status == RC_ERROR_DATA;
    rc_arena_free(&scratch);
    return ok;
}

bool rc_time_axis_is_odd(const rc_tree *tree, const rc_location *episode, const char *stream,
                         bool *is_odd, rc_error *error) {
    rc_arena scratch = {0};
    lengths l = {.tree = &(rc_tree){tree->store, tree->file, &scratch}};
    rc_address address;
    rc_array array;
    bool ok = add_attributes(&l, episode->group, error) &&
              (l.count == 0 || (rc_location_find(l.tree, episode, stream, &address, error) &&
                                rc_array_open(l.tree, address.object, NULL, false, &array, error)));
    *is_odd = ok && l.count > 0 && !is_first_axis(&l, &array) && find_other_axis(&l, &array);
    rc_arena_free(&scratch);
    return ok || error->status == RC_ERROR_DATA;
}

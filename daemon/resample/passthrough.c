#include "daemon/resample/passthrough.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"

#include <stdlib.h>
#include <string.h>

bool rc_run_copies(const rc_run *run, const char *name) {
    for (size_t i = 0; i < run->conversion->copies.count; i++) {
        const char *pattern = run->conversion->copies.names[i];
        if (rc_star_match(pattern + strspn(pattern, "/"), name))
            return true;
    }
    return false;
}

static bool names_stamps(const char *path) {
    return rc_name_is_clock(path) || strcasestr(rc_last_part(path), "stamp");
}

static bool has_stamps(const rc_tree *tree, const rc_contents *contents, const rc_entry *entry) {
    rc_fields fields = {0};
    rc_error ignored;
    if (entry->array.holds == RC_HOLDS_TABLE)
        rc_array_fields(tree, &entry->array, &fields, &ignored);
    bool has = false;
    for (size_t i = 0; i < fields.count; i++)
        has |= names_stamps(fields.list[i].name);
    for (const rc_entry *e = contents->entries; e < contents->entries + contents->count; e++)
        has |= e->array.rows == entry->array.rows && names_stamps(e->name);
    return has;
}

static bool holds_frames(const rc_tree *tree, const rc_array *array) {
    rc_view view = {.array = *array, .row = array->row};
    rc_error ignored;
    if (!array->fault && array->holds != RC_HOLDS_TABLE)
        rc_view_find_codec(tree->store, &view, &ignored);
    return view.codec || (array->holds == RC_HOLDS_NUMBERS && rc_row_is_image(&array->row));
}

static const char *sign_of_a_stream(const rc_tree *tree, const rc_contents *contents,
                                    const rc_entry *entry, const rc_member *member, int32_t rows) {
    const rc_array *array = &entry->array;
    if (array->rows < 2 || (member && member->is_constant))
        return NULL;
    if (rc_names_actions(entry->name))
        return "it holds actions";
    if (array->rows < RC_TELLING_ROWS || (member && member->stays))
        return NULL;
    return member && member->varies            ? "its length differs between episodes"
           : holds_frames(tree, array)         ? "it holds frames"
           : has_stamps(tree, contents, entry) ? "it has stamps"
           : member && abs(array->rows - rows) <= rows / RC_TELLING_ROWS ? "it is nearly as long"
                                                                         : NULL;
}

bool rc_passthrough_check(const rc_tree *tree, const rc_contents *contents, const rc_entry *entry,
                          const rc_member *member, int32_t rows, rc_error *error) {
    const char *sign = sign_of_a_stream(tree, contents, entry, member, rows);
    if (sign && !member)
        return rc_array_fail(
            &entry->array, error,
            "lies in no episode, yet %s; give a spec a `layout` that takes it in, or "
            "leave it as it is with --copy '%s'",
            sign, entry->name);
    return !sign ||
           rc_array_fail(&entry->array, error,
                         "has %d rows beside %d, yet %s; give it a clock of its own in a spec, or "
                         "leave it as it is with --copy '%s'",
                         entry->array.rows, rows, sign, entry->name);
}

typedef enum boundary { ENDS, STARTS, LAST_ROWS, LENGTHS, BOUNDARIES } boundary;

static double boundary_of(boundary kind, int64_t start, int64_t length) {
    return (double)(kind == ENDS        ? start + length
                    : kind == STARTS    ? start
                    : kind == LAST_ROWS ? start + length - 1
                                        : length);
}

/* Starts may go on to where one more episode would start. */
static bool try_boundaries(boundary kind, const rc_lengths *lengths, size_t count,
                           const long double *old, size_t rows, double *values) {
    int64_t before = 0, after = 0;
    bool matches = rows == count || kind == STARTS;
    for (size_t i = 0; matches && i < rows; i++) {
        rc_lengths own = i < count ? lengths[i] : (rc_lengths){0};
        matches = old[i] == boundary_of(kind, before, own.before);
        values[i] = boundary_of(kind, after, own.after);
        before += own.before, after += own.after;
    }
    return matches;
}

bool rc_passthrough_renew(const rc_output_file *replica, const rc_array *array,
                          const rc_lengths *lengths, size_t count, bool is_marker, bool *renewed,
                          rc_error *error) {
    size_t rows = (size_t)array->rows;
    /* Returns can equal lengths, so those need their name too. */
    bool counts =
        is_marker || strcasestr(array->object, "len") || strcasestr(array->object, "step");
    *renewed = false;
    if (array->fault || array->holds != RC_HOLDS_NUMBERS || array->row.elements != 1 ||
        (rows != count && rows != count + 1) ||
        (!counts && (count < 2 || rc_dtype_is_float(array->row.dtype))))
        return true;
    long double *old = calloc(rows + 1, sizeof *old);
    double *values = calloc(rows + 1, sizeof *values);
    bool ok = old && values
                  ? rc_view_read_column(replica->store,
                                        &(rc_view){.array = *array, .row = array->row}, old, error)
                  : rc_fail_memory(error);
    for (boundary kind = ENDS; ok && kind < BOUNDARIES && !*renewed; kind++)
        *renewed =
            (kind != LENGTHS || counts) && try_boundaries(kind, lengths, count, old, rows, values);
    ok = ok && (!*renewed || rc_output_file_overwrite(replica, array, values, error));
    free(values);
    free(old);
    return ok;
}

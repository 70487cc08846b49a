#include "daemon/resample/passthrough.h"

#include "daemon/base/text.h"
#include "daemon/dataset/streams/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

static bool update_boundaries(const rc_output_file *out, const rc_array *array,
                              const rc_lengths *lengths, size_t count, bool is_marker,
                              bool *is_updated, rc_error *error) {
    size_t rows = (size_t)array->rows;
    /* Returns can equal lengths, so those need their name too. */
    bool counts =
        is_marker || strcasestr(array->object, "len") || strcasestr(array->object, "step");
    *is_updated = false;
    if (array->fault || array->holds != RC_HOLDS_NUMBERS || array->row.elements != 1 ||
        (rows != count && rows != count + 1) ||
        (!counts && (count < 2 || rc_dtype_is_float(array->row.dtype))))
        return true;
    long double *old = calloc(rows + 1, sizeof *old);
    double *values = calloc(rows + 1, sizeof *values);
    bool ok = old && values
                  ? rc_view_read_column(out->store, &(rc_view){.array = *array, .row = array->row},
                                        old, error)
                  : rc_fail_memory(error);
    for (boundary kind = ENDS; ok && kind < BOUNDARIES && !*is_updated; kind++)
        *is_updated =
            (kind != LENGTHS || counts) && try_boundaries(kind, lengths, count, old, rows, values);
    ok = ok && (!*is_updated || rc_output_file_overwrite(out, array, values, error));
    free(values);
    free(old);
    return ok;
}

/* Whether `value` changes. One that did not state the old length or rate stays, with a warning. */
static bool convert_number(rc_job *job, const char *name, rc_totals totals, double *value) {
    double old = *value;
    *value = rc_totals_convert(rc_quantity_of(name), old, totals, job->hz);
    if (isnan(*value) && totals.before != totals.after &&
        old != (double)(totals.episodes + totals.left_out))
        rc_job_note(job, RC_SUMMARY_STALE, name, 0);
    return !isnan(*value) && *value != old;
}

bool rc_update_attributes(rc_job *job, const rc_output_file *out, const char *path,
                          rc_totals totals, rc_error *error) {
    rc_arena scratch = {0};
    rc_tree tree = {out->store, out->source, &scratch};
    rc_names names = {0};
    bool has_any;
    bool ok = rc_tree_has_attributes(&tree, path, &has_any, error) &&
              (!has_any || (rc_output_file_set_rate(out, &tree, path, job->hz, error) &&
                            rc_tree_list_attributes(&tree, path, &names, error)));
    for (size_t i = 0; ok && i < names.count; i++) {
        const char *name = names.names[i], *text = NULL;
        ok = rc_states_rate(name) || !rc_quantity_of(name) ||
             rc_tree_attribute(&tree, path, name, &text, error);
        char *rest = NULL;
        double value = text ? strtod(text, &rest) : 0;
        if (ok && text && rest != text && !*rest && convert_number(job, name, totals, &value))
            ok = rc_output_file_set_number(out, path, name, value, error);
    }
    rc_arena_free(&scratch);
    return ok;
}

static bool update_single(rc_job *job, const rc_output_file *out, const rc_array *array,
                          rc_totals totals, rc_error *error) {
    const char *name = rc_last_part(array->object);
    if (!rc_quantity_of(name) || array->rows > 1 || array->holds != RC_HOLDS_NUMBERS ||
        array->row.elements != 1)
        return true;
    rc_arena scratch = {0};
    rc_view view = {0};
    long double old = 0;
    bool ok = rc_array_open(&(rc_tree){out->store, out->source, &scratch}, array->object, NULL,
                            true, &view.array, error);
    view.row = view.array.row;
    if (ok && !view.array.fault && (ok = rc_view_read_column(out->store, &view, &old, error))) {
        double value = (double)old;
        if (convert_number(job, name, totals, &value))
            ok = rc_output_file_overwrite(out, &view.array, &value, error);
    }
    rc_arena_free(&scratch);
    return ok;
}

bool rc_update_copied_dataset(const rc_source_file *source, const rc_output_file *out,
                              const rc_entry *entry, size_t first, size_t count, rc_error *error) {
    const rc_array *array = &entry->array;
    bool is_marker = rc_layout_lists_episodes(source->layout.kind) &&
                     strcmp(source->layout.paths[0], array->object) == 0;
    bool is_updated = false;
    if ((count > 1 || is_marker) && !update_boundaries(out, array, source->lengths + first, count,
                                                       is_marker, &is_updated, error))
        return false;
    if (is_marker && !is_updated)
        return rc_array_fail(
            array, error,
            "lists the episodes, but not by one number each, so it cannot be renewed");
    if (array->rows > 1 && !is_updated && !rc_job_copies(source->job, entry->name))
        rc_job_note(source->job, RC_SUMMARY_COPIED, entry->name, array->rows);
    rc_totals totals = {0};
    if (count == 1)
        rc_totals_add(&totals, source->lengths[first]);
    return is_updated || array->rows > 1 ||
           update_single(source->job, out, array,
                         count == 1 ? totals : rc_source_totals(source, ""), error);
}

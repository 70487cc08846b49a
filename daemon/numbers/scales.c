#include "daemon/numbers/scales.h"

#include "daemon/numbers/tally.h"

#include <math.h>
#include <string.h>

/* The two measures that each rc_scaling needs. */
static const rc_measure needs[][2] = {{RC_MEAN, RC_STD}, {RC_MIN, RC_MAX}, {RC_Q01, RC_Q99}};

typedef struct column_list {
    char text[256];
    int32_t count;
} column_list;

static void list_column(column_list *list, int32_t column) {
    enum { MOST_NAMED = 20 };
    size_t at = strlen(list->text);
    if (list->count < MOST_NAMED)
        snprintf(list->text + at, sizeof list->text - at, "%s%d", at ? ", " : "", column);
    else if (list->count == MOST_NAMED)
        snprintf(list->text + at, sizeof list->text - at, " and others");
    list->count++;
}

/* NaN where there is none. */
static double number_at(const json_t *numbers, const char *name, int32_t column) {
    const json_t *value = json_array_get(json_object_get(numbers, name), (size_t)column);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static bool fail_column(const rc_design *design, rc_findings findings, const char *file,
                        int32_t column, rc_error *error) {
    rc_scaling mode = design->normalize[column]->mode;
    const char *first = rc_measure_names[needs[mode][0]],
               *second = rc_measure_names[needs[mode][1]];
    if (file)
        return rc_fail(error, RC_ERROR_SPEC,
                       "%s: %s needs the %s and %s of column %d of '%s', %s, and the file does not "
                       "have that",
                       file, rc_scaling_names[mode], first, second, column, design->output->name,
                       mode == RC_SCALING_MEAN_STD ? "the std not negative" : "in that order");
    if (findings.infinities && findings.infinities[column])
        return rc_fail(error, RC_ERROR_DATA,
                       "%s: column %d of %s is infinite there, so it has no %s and %s",
                       findings.infinities[column], column, design->title, first, second);
    return rc_fail(error, RC_ERROR_DATA, "column %d of %s is too large to have a %s and %s", column,
                   design->title, first, second);
}

static bool warn(rc_index *warned, const rc_design *design, const column_list *list,
                 const char *what, rc_error *error) {
    return !warned || list->count == 0 ||
           rc_index_warn(warned, error, "column%s %s of %s %s %s", list->count > 1 ? "s" : "",
                         list->text, design->title, list->count > 1 ? "are" : "is", what);
}

bool rc_scales_fill(const rc_design *design, rc_findings findings, const char *file,
                    rc_index *warned, rc_error *error) {
    column_list flat = {0}, empty = {0}, holed = {0};
    const char *first_nan = NULL;
    for (int32_t column = 0; column < design->form.columns; column++) {
        const rc_normalize_spec *entry = design->normalize[column];
        rc_scale *scale = &design->scales[column];
        *scale = (rc_scale){0, 1, INFINITY};
        if (!entry)
            continue;
        scale->bound = entry->clip ? 1 : INFINITY;
        double a = number_at(findings.numbers, rc_measure_names[needs[entry->mode][0]], column);
        double b = number_at(findings.numbers, rc_measure_names[needs[entry->mode][1]], column);
        if (isnan(a) && number_at(findings.numbers, "count", column) == 0) {
            list_column(&empty, column);
            continue;
        }
        const char *nan = json_string_value(
            json_array_get(json_object_get(findings.numbers, RC_FIRST_NAN), (size_t)column));
        if (nan)
            list_column(&holed, column);
        first_nan = first_nan ? first_nan : nan;
        bool range = entry->mode != RC_SCALING_MEAN_STD;
        double spread = range ? b - a : b;
        scale->centre = range ? a + spread / 2 : a;
        if (!isfinite(scale->centre) || !(spread >= 0))
            return fail_column(design, findings, file, column, error);
        if (spread < entry->eps || spread == 0)
            list_column(&flat, column);
        else
            scale->factor = (range ? 2 : 1) / spread;
    }
    char holes[sizeof error->message];
    snprintf(holes, sizeof holes,
             "NaN in places, such as %s; the statistics leave that out, but it reaches the batches",
             first_nan ? first_nan : "");
    return warn(warned, design, &holed, holes, error) &&
           warn(warned, design, &flat, "constant, or nearly so, and only centred", error) &&
           warn(warned, design, &empty, "always NaN, and not normalised", error);
}

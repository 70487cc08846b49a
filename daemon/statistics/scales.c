#include "daemon/statistics/scales.h"

#include "daemon/statistics/accumulator.h"

#include <math.h>
#include <string.h>

/* The two measures that each rc_scaling needs. */
static const rc_measure needs[][2] = {{RC_MEAN, RC_STD}, {RC_MIN, RC_MAX}, {RC_Q01, RC_Q99}};

/* Of columns or channels. */
typedef struct number_list {
    char text[256];
    int32_t count, next;
} number_list;

typedef struct filling {
    const rc_transform_plan *plan;
    rc_findings findings;
    const char *file, *noun;
    number_list flat, empty, holed;
    const char *first_nan;
} filling;

/* They come in order, but in a frame many times. */
static void add_number(number_list *list, int32_t number) {
    enum { MOST_NAMED = 20 };
    size_t at = strlen(list->text);
    if (number < list->next)
        return;
    if (list->count < MOST_NAMED)
        snprintf(list->text + at, sizeof list->text - at, "%s%d", at ? ", " : "", number);
    else if (list->count == MOST_NAMED)
        snprintf(list->text + at, sizeof list->text - at, " and others");
    list->count++;
    list->next = number + 1;
}

static const json_t *item_at(const filling *f, const char *name, int32_t at) {
    return json_array_get(json_object_get(f->findings.numbers, name), (size_t)at);
}

/* NaN where there is none. */
static double number_at(const filling *f, const char *name, int32_t at) {
    const json_t *value = item_at(f, name, at);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static bool fail_numbers(const filling *f, rc_scaling mode, int32_t at, rc_error *error) {
    const rc_transform_plan *plan = f->plan;
    const char *first = rc_measure_names[needs[mode][0]],
               *second = rc_measure_names[needs[mode][1]];
    if (f->file)
        return rc_fail(error, RC_ERROR_SPEC,
                       "%s: %s needs the %s and %s of %s %d of '%s', %s, and the file does not "
                       "have that",
                       f->file, rc_scaling_names[mode], first, second, f->noun, at,
                       plan->output->name,
                       mode == RC_SCALING_MEAN_STD ? "the std not negative" : "in that order");
    if (f->findings.infinities && f->findings.infinities[at])
        return rc_fail(error, RC_ERROR_DATA,
                       "%s: %s %d of %s is infinite there, so it has no %s and %s",
                       f->findings.infinities[at], f->noun, at, plan->title, first, second);
    return rc_fail(error, RC_ERROR_DATA, "%s %d of %s is too large to have a %s and %s", f->noun,
                   at, plan->title, first, second);
}

/* From the numbers at `at` of the findings' lists. */
static bool fill_scale(filling *f, const rc_normalize_spec *entry, int32_t at, rc_scale *scale,
                       rc_error *error) {
    *scale = (rc_scale){0, 1, entry && entry->clip ? 1 : INFINITY};
    if (!entry)
        return true;
    double a = number_at(f, rc_measure_names[needs[entry->mode][0]], at);
    double b = number_at(f, rc_measure_names[needs[entry->mode][1]], at);
    if (isnan(a) && number_at(f, "count", at) == 0) {
        add_number(&f->empty, at);
        return true;
    }
    const char *nan = json_string_value(item_at(f, RC_FIRST_NAN, at));
    if (nan)
        add_number(&f->holed, at);
    f->first_nan = f->first_nan ? f->first_nan : nan;
    bool range = entry->mode != RC_SCALING_MEAN_STD;
    double spread = range ? b - a : b;
    scale->centre = range ? a + spread / 2 : a;
    if (!isfinite(scale->centre) || !(spread >= 0))
        return fail_numbers(f, entry->mode, at, error);
    if (spread < entry->eps || spread == 0)
        add_number(&f->flat, at);
    else
        scale->factor = (range ? 2 : 1) / spread;
    return true;
}

static bool warn(const filling *f, rc_diagnostics *diagnostics, const number_list *list,
                 const char *what, const char *location, rc_error *error) {
    return !diagnostics || list->count == 0 ||
           rc_warn(diagnostics, error, "%s%s %s of %s %s %s%s", f->noun, list->count > 1 ? "s" : "",
                   list->text, f->plan->title, list->count > 1 ? "are" : "is", what, location);
}

bool rc_scales_fill(const rc_transform_plan *plan, rc_findings findings, const char *file,
                    rc_diagnostics *diagnostics, rc_error *error) {
    filling f = {plan, findings, file, .noun = findings.by_channel ? "channel" : "column"};
    const rc_program *program = &plan->program;
    int32_t channels = rc_output_channels(plan->output, plan->example).count;
    for (int32_t i = 0; i < rc_program_scale_count(program); i++) {
        int32_t plane = i / program->columns, column = i % program->columns;
        if (!fill_scale(&f, plan->normalize[column],
                        findings.by_channel ? plane % channels : column, &plan->scales[i], error))
            return false;
    }
    return warn(&f, diagnostics, &f.holed, "NaN in places that reach the batches, such as ",
                f.first_nan, error) &&
           warn(&f, diagnostics, &f.flat, "constant, or nearly so, and only centred", "", error) &&
           warn(&f, diagnostics, &f.empty, "always NaN, and not normalised", "", error);
}

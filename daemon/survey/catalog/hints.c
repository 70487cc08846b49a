#include "daemon/survey/catalog/hints.h"

#include "daemon/base/text.h"
#include "daemon/dataset/naming.h"
#include "daemon/spec/spec.h"

#include <math.h>

/* Three decimals, or float16, leave this much. */
static const double most_norm_error = 3e-3;

static bool could_be_quaternion(const rc_profile *profile, const rc_hint *hints, int32_t first) {
    const rc_column_profile *columns = profile->columns + first;
    int moving = 0;
    bool saturated = false;
    for (int i = 0; i < 4; i++) {
        const rc_column_profile *column = &columns[i];
        if (hints[first + i] || !column->is_float || column->distinct == 0)
            return false;
        moving += column->distinct == 3 && column->most - column->least > 1e-3;
        /* A gripper's ±1 beside three small numbers has length 1 too, and so has a one-hot code. */
        saturated |= column->distinct < 3 && fmax(-column->least, column->most) == 1;
    }
    bool named = profile->column_count == 4 &&
                 rc_name_has(rc_last_part(profile->path), "quat quaternion quats orientation");
    return columns->norm_error <= most_norm_error && (named || (moving >= 2 && !saturated));
}

/* Beside columns of zeros several windows fit, and the truest length tells them apart. */
static bool mark_next_quaternion(const rc_profile *profile, rc_hint *hints) {
    int32_t best = -1;
    for (int32_t first = 0; first + 4 <= profile->column_count; first++)
        if (could_be_quaternion(profile, hints, first) &&
            (best < 0 || profile->columns[first].norm_error < profile->columns[best].norm_error))
            best = first;
    for (int i = 0; best >= 0 && i < 4; i++)
        hints[best + i] = i ? RC_HINT_QUATERNION_REST : RC_HINT_QUATERNION;
    return best >= 0;
}

/* An angle stays within one turn, and apart from its jumps moves by little. Noise does neither. */
static bool wraps(const rc_column_profile *column, int turn) {
    double full = 1.001 * rc_full_turn[turn];
    return column->jumps[turn].times > column->swings[turn] && column->distinct == 3 &&
           column->most - column->least <= full && fmax(-column->least, column->most) <= full;
}

const rc_hint *rc_column_hints(rc_pen *pen, const rc_profile *profile) {
    rc_hint *hints = rc_pen_array(pen, (size_t)profile->column_count, sizeof *hints);
    while (hints && mark_next_quaternion(profile, hints)) {
    }
    for (int32_t i = 0; hints && i < profile->column_count; i++) {
        const rc_column_profile *column = &profile->columns[i];
        if (!hints[i] && column->is_float && !column->is_clock)
            hints[i] = wraps(column, RC_RADIANS)                ? RC_HINT_RADIANS
                       : wraps(column, RC_DEGREES)              ? RC_HINT_DEGREES
                       : column->distinct == 2 && column->moves ? RC_HINT_TWO_VALUES
                                                                : RC_HINT_NONE;
    }
    return hints;
}

int64_t rc_epoch_unit(double stamp) {
    /* From 2001 to 2096. */
    for (int64_t unit = 1; unit <= 1000000000; unit *= 1000)
        if (stamp >= 1e9 * (double)unit && stamp <= 4e9 * (double)unit)
            return unit;
    return 0;
}

static double mean_step(const rc_profile *clock) {
    return clock->clock.steps ? clock->clock.span / (double)clock->clock.steps : 0;
}

rc_unit_hint rc_clock_unit(const rc_profile *clock) {
    int64_t named = rc_name_unit(clock->path), epoch = rc_epoch_unit(clock->clock.largest);
    bool is_float = rc_dtype_is_float(clock->row.dtype);
    /* A clock that starts near 0 is no date, however large it grows. */
    if (mean_step(clock) * clock->most_rows > clock->clock.largest / 100)
        epoch = 0;
    rc_unit_hint unit = {0, "UNIT", "nothing states its unit", false};
    if (named)
        unit = (rc_unit_hint){named, NULL, "by its name", !epoch || epoch == named};
    else if (epoch)
        unit = (rc_unit_hint){epoch, NULL, "as a time since 1970", is_float && epoch == 1};
    else if (is_float)
        unit = (rc_unit_hint){1, NULL, "the default for floats", mean_step(clock) < 0.5};
    if (unit.per_second)
        unit.name = rc_time_unit_name(unit.per_second);
    return unit;
}

const char *rc_clock_span_text(rc_pen *pen, const rc_profile *clock, double ticks) {
    int64_t per_second = rc_clock_unit(clock).per_second;
    return per_second ? rc_pen_format(pen, "%.4g s", ticks / (double)per_second)
                      : rc_pen_format(pen, "%.4g ticks", ticks);
}

double rc_clock_hz(const rc_profile *clock) {
    return clock->clock.steps ? (double)rc_clock_unit(clock).per_second / mean_step(clock) : 0;
}

const char *rc_clock_rate_text(rc_pen *pen, const rc_profile *clock) {
    double per_second = (double)rc_clock_unit(clock).per_second;
    const rc_clock_profile *steps = &clock->clock;
    if (steps->steps == 0)
        return "no usable steps";
    if (per_second == 0)
        return rc_pen_format(pen, "steps of %s", rc_clock_span_text(pen, clock, mean_step(clock)));
    if (steps->longest_step > 1.05 * steps->shortest_step)
        return rc_pen_format(pen, "%.4g to %.4g Hz", per_second / steps->longest_step,
                             per_second / steps->shortest_step);
    return rc_pen_format(pen, "%.4g Hz", rc_clock_hz(clock));
}

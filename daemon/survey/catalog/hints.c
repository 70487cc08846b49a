#include "daemon/survey/catalog/hints.h"

#include "daemon/base/naming.h"
#include "daemon/spec/spec.h"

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

const char *rc_clock_span_text(rc_builder *builder, const rc_profile *clock, double ticks) {
    int64_t per_second = rc_clock_unit(clock).per_second;
    return per_second ? rc_builder_format(builder, "%.4g s", ticks / (double)per_second)
                      : rc_builder_format(builder, "%.4g ticks", ticks);
}

double rc_clock_hz(const rc_profile *clock) {
    return clock->clock.steps ? (double)rc_clock_unit(clock).per_second / mean_step(clock) : 0;
}

const char *rc_clock_rate_text(rc_builder *builder, const rc_profile *clock) {
    double per_second = (double)rc_clock_unit(clock).per_second;
    const rc_clock_profile *steps = &clock->clock;
    if (steps->steps == 0)
        return "no usable steps";
    if (per_second == 0)
        return rc_builder_format(builder, "steps of %s",
                                 rc_clock_span_text(builder, clock, mean_step(clock)));
    if (steps->longest_step > 1.05 * steps->shortest_step)
        return rc_builder_format(builder, "%.4g to %.4g Hz", per_second / steps->longest_step,
                                 per_second / steps->shortest_step);
    return rc_builder_format(builder, "%.4g Hz", rc_clock_hz(clock));
}

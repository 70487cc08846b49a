/* What a clock's name and stamps suggest of its unit and rate. Only what is stated is applied. */
#ifndef RC_SURVEY_HINTS_H
#define RC_SURVEY_HINTS_H

#include "daemon/survey/catalog/profile.h"

/* The ticks a second in which this stamp is a date of our times; otherwise 0. */
int64_t rc_epoch_unit(double stamp);

typedef struct rc_unit_hint {
    int64_t per_second; /* 0 where nothing suggests one */
    const char *name;   /* as a spec writes it */
    const char *why;
    bool is_stated; /* by its name, or by the spec's default for floats; its size agrees */
} rc_unit_hint;

rc_unit_hint rc_clock_unit(const rc_profile *clock);

/* "0.52 s", or without a unit "52 ticks". */
const char *rc_clock_span_text(rc_builder *builder, const rc_profile *clock, double ticks);

/* "50 Hz", "29 to 30 Hz", "steps of 10 ticks", or "no usable steps". */
const char *rc_clock_rate_text(rc_builder *builder, const rc_profile *clock);

/* 0 if it has no unit or no steps. */
double rc_clock_hz(const rc_profile *clock);

#endif

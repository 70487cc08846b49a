/* What has been seen of one stream, in one episode or summed over many. */
#pragma once

#include "daemon/dataset/rules/traits.h"
#include "daemon/survey/catalog/warnings.h"

typedef enum rc_stream_kind {
    RC_STREAM_NUMBERS,
    RC_STREAM_TABLE, /* its numeric fields are its columns */
    RC_STREAM_IMAGE,
    RC_STREAM_ENCODED,
    RC_STREAM_CLOCK,
    RC_STREAM_NANOS, /* the second half of a clock */
    RC_STREAM_OTHER  /* what no spec can read */
} rc_stream_kind;

/* One position along the last axis. */
typedef struct rc_column_profile {
    const char *field; /* of a table; otherwise NULL */
    bool is_float, is_clock;
    bool has_nan, has_infinity;
    bool has_values;    /* that are finite */
    double least, most; /* of those */
} rc_column_profile;

typedef struct rc_clock_profile {
    const char *owner; /* the table or array that it is a column of; or NULL */
    const char *nanos; /* or NULL */
    bool is_first_column;
    double largest; /* stamp */
    double span;    /* of its `steps`, which are those that are no gaps */
    int64_t steps;
    double shortest_step, longest_step; /* of the episodes' means */
} rc_clock_profile;

typedef struct rc_profile {
    const char *path;    /* a PATH that names it in every episode that has it */
    const char *pattern; /* the same with `*` for serial numbers, where that names it alone */
    rc_stream_kind kind;
    const rc_codec *codec; /* of RC_STREAM_ENCODED */
    const char *refusal;   /* why it is RC_STREAM_OTHER */
    rc_row_type row;
    rc_image_kind image;
    bool mixed_types;
    bool has_own_stamps; /* from its container, so a spec need not name a clock */
    bool outside;        /* it lies beside flat arrays, with another length */
    bool fixed;          /* its first axis is not time; known at the end */

    int64_t episodes, rows;
    int64_t clocked;  /* the episodes in which a clock has its length */
    uint64_t lengths; /* a hash, equal for streams that are equally long in each episode */
    int32_t least_rows, most_rows;
    rc_finding offsets[3]; /* one row less than the episode, as many, and one more */
    rc_finding present;
    rc_finding findings[RC_WARNING_KINDS];

    rc_column_profile *columns; /* NULL unless every row was read */
    int32_t column_count;
    bool changes;          /* some column does, within an episode */
    rc_evidence *evidence; /* owned; NULL where values decide nothing, and at the end */
    rc_traits traits;      /* known at the end; they point at the `name` of a listed episode */
    rc_clock_profile clock;
} rc_profile;

/* Makes a total of nothing, with the type of `example`. */
rc_profile rc_profile_like(rc_builder *builder, const rc_profile *example);
bool rc_profile_same_type(const rc_profile *a, const rc_profile *b);

/* It takes the evidence of `more`. */
void rc_profile_add(rc_builder *builder, rc_profile *total, rc_profile *more);

void rc_profile_find_traits(rc_builder *builder, rc_profile *profile);

/* Of a table. */
rc_names rc_profile_fields(rc_builder *builder, const rc_profile *table);

void rc_column_note(rc_column_profile *column, double finite_value);

/* Whether it is a clock inside another stream, and so no dataset. */
static inline bool rc_profile_is_inner(const rc_profile *profile) {
    return profile->clock.owner != NULL;
}

/* Whether it is a measurement: of a table, a float that is no stamp. */
static inline bool rc_column_is_signal(const rc_column_profile *column) {
    return !column->field || (column->is_float && !column->is_clock && column->has_values);
}

/* "[T, 7]", "[T+1, 42]", "[90 to 120]": T is the episode's length. */
const char *rc_stream_shape_text(rc_builder *builder, const rc_profile *stream);
const char *rc_stream_type_text(const rc_profile *stream); /* "float32", "table", "JPEG" */
const char *rc_range_text(rc_builder *builder, int64_t start, int64_t stop); /* "3:7" or "6" */

/* The ticks a second in which this stamp is a date of our times; otherwise 0. */
int64_t rc_epoch_unit(double stamp);

/* What a clock's name and stamps suggest. Only what is stated is applied. */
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

/* A course: how one stream of one episode is taken at the new clock's ticks. */
#ifndef RC_RESAMPLE_COURSE_H
#define RC_RESAMPLE_COURSE_H

#include "daemon/dataset/conventions.h"
#include "daemon/dataset/stream.h"

typedef struct rc_course {
    rc_stream_spec spec;
    rc_stream stream;
    const rc_stamps *stamps; /* or NULL */
    rc_role role;
    bool ends_in_nan; /* its last row only pads it */
    bool is_jpeg;
    bool blends; /* otherwise it only ever takes whole rows */
    rc_clock ticks;
    int32_t length; /* of the result: the ticks, and any row that it has beyond other streams */
} rc_course;

/* Rows of the course's view. `after` is unused at weight 0. */
typedef struct rc_row_choice {
    int32_t before, after;
    double weight;
} rc_row_choice;

/* The rate of its rows, or with stamps their mean rate; 0 if there is just one. */
double rc_course_rate(const rc_course *course);

rc_row_choice rc_course_choose(const rc_course *course, int32_t tick);

/* For RC_ROLE_NEXT: moves each row to the time of the next, where its contents belong. */
bool rc_course_advance(rc_course *course, rc_arena *arena, rc_error *error);

/* How many of its first results then lie before its first row. */
int32_t rc_course_lead(const rc_course *course);

#endif

/* Looking at one episode, private to this folder. Opening needs HDF5, so one thread does it; the
 * readings then run on any. */
#ifndef RC_SURVEY_READING_H
#define RC_SURVEY_READING_H

#include "daemon/dataset/contents.h"
#include "daemon/dataset/view.h"
#include "daemon/survey/catalog/profile.h"

typedef struct rc_reading {
    rc_profile profile;
    rc_view view;
    rc_view nanos;             /* zeroed for a clock in one part */
    const rc_view_cell *cells; /* of a table, for each column */
    bool is_across;            /* time is its second axis */
    bool wants_frames;         /* to compare three of them */
    bool discarded;            /* a first column that has turned out to be no clock */
    rc_pen pen;                /* its own, for what it writes while it runs */
} rc_reading;

typedef struct rc_readings {
    rc_reading *list;
    size_t count;
} rc_readings;

/* reading.c. Datasets that lie beside flat arrays come with the first episode alone. */
bool rc_readings_open(rc_pen *pen, const rc_tree *tree, const rc_place *place,
                      const rc_contents *contents, rc_readings *readings, rc_error *error);

/* Fails only for want of resources: what the data lacks becomes a sighting. */
bool rc_reading_run(rc_store *store, rc_reading *reading, rc_error *error);

/* A negative row stands for the whole dataset. */
static inline rc_spot rc_reading_spot(const rc_reading *reading, int32_t row) {
    const rc_array *array = &reading->view.array;
    return (rc_spot){array->file->path, array->path, row < 0 ? -1 : array->first_row + row};
}

static inline void rc_reading_note(rc_reading *reading, rc_symptom symptom, int32_t row,
                                   int64_t times, double size) {
    rc_sighting_note(&reading->profile.sightings[symptom], rc_reading_spot(reading, row), times,
                     size);
}

/* values.c */
bool rc_read_values(rc_store *store, rc_reading *reading, rc_error *error);
bool rc_compare_frames(rc_store *store, rc_reading *reading, rc_error *error);

/* pace.c */
bool rc_read_pace(rc_store *store, rc_reading *reading, rc_error *error);

/* lengths.c: holds each reading's length against the episode's, and against the clocks'. */
void rc_compare_lengths(rc_pen *pen, rc_readings readings, int64_t episode, int32_t length,
                        const char *principal);

#endif

/* Looking at one episode, private to this folder. Opening needs HDF5, so one thread does it; the
 * inspections then run on any. */
#ifndef RC_SURVEY_INSPECTION_H
#define RC_SURVEY_INSPECTION_H

#include "daemon/containers/layouts/contents.h"
#include "daemon/dataset/streams/view.h"
#include "daemon/survey/catalog/profile.h"

typedef struct rc_inspection {
    rc_profile profile;
    rc_view view;
    rc_view nanos;             /* zeroed for a clock in one part */
    const rc_view_cell *cells; /* of a table, for each column */
    const char *episode;       /* its listed name */
    bool is_across;            /* time is its second axis */
    bool wants_frames;         /* to compare three of them */
    bool discarded;            /* a first column that has turned out to be no clock */
    rc_builder builder;        /* its own, for what it writes while it runs */
} rc_inspection;

typedef struct rc_inspections {
    rc_inspection *list;
    size_t count;
} rc_inspections;

/* inspection.c. Datasets that lie beside flat arrays come with the first episode alone. */
bool rc_inspections_open(rc_builder *builder, const rc_tree *tree, const rc_location *place,
                         const rc_contents *contents, rc_inspections *inspections, rc_error *error);

/* Fails only for want of resources: what the data lacks becomes a sighting. */
bool rc_inspection_run(rc_store *store, rc_inspection *inspection, rc_error *error);

/* A negative row stands for the whole dataset. */
static inline rc_spot rc_inspection_spot(const rc_inspection *inspection, int32_t row) {
    const rc_array *array = &inspection->view.array;
    return (rc_spot){array->file->path, array->path, row < 0 ? -1 : array->first_row + row};
}

static inline void rc_inspection_note(rc_inspection *inspection, rc_symptom symptom, int32_t row,
                                      int64_t times, double size) {
    rc_sighting_note(&inspection->profile.sightings[symptom], rc_inspection_spot(inspection, row),
                     times, size);
}

/* values.c */
bool rc_inspect_values(rc_store *store, rc_inspection *inspection, rc_error *error);
bool rc_inspect_frames(rc_store *store, rc_inspection *inspection, rc_error *error);

/* stamps.c */
bool rc_inspect_stamps(rc_store *store, rc_inspection *inspection, rc_error *error);

/* lengths.c: holds each inspection's length against the episode's, and against the clocks'. */
void rc_compare_lengths(rc_builder *builder, rc_inspections inspections, int64_t episode,
                        int32_t length, const char *principal);

#endif

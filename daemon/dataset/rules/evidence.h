/* What the values of a stream say about its columns. Evidence is gathered episode by episode, in
 * one pass, and then judged. */
#pragma once

#include "daemon/dataset/streams/view.h"

typedef struct rc_evidence rc_evidence;

/* NULL without memory. */
rc_evidence *rc_evidence_open(const rc_row_type *row);
void rc_evidence_close(rc_evidence *evidence);

/* Starts an episode of the dataset at `path`. Traits name it by `label`, which outlives them. */
void rc_evidence_begin(rc_evidence *evidence, const char *path, const char *label);

/* Takes the episode's next row in time, which is `row` in the file. */
void rc_evidence_add(rc_evidence *evidence, int32_t row, const double *values);

/* Both of the above, for these rows of a view with the evidence's shape. */
bool rc_evidence_read(rc_evidence *evidence, rc_store *store, const rc_view *view, rc_rows rows,
                      const char *label, rc_error *error);

/* Adds later episodes, of the same shape. */
void rc_evidence_merge(rc_evidence *total, const rc_evidence *more);

/* The columns that `kinds` count along: the last axis, or the last two where they are a matrix and
 * one of the kinds is that matrix. */
int64_t rc_kinds_width(rc_kinds_spec kinds, const rc_row_type *row);

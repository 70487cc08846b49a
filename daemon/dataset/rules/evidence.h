/* What the values of a stream say about its columns. Evidence is gathered episode by episode, in
 * one pass, and then judged. */
#ifndef RC_DATASET_RULES_EVIDENCE_H
#define RC_DATASET_RULES_EVIDENCE_H

#include "daemon/dataset/streams/view.h"

typedef enum rc_certainty {
    RC_CERTAIN,  /* it is blended as its kind by default */
    RC_DOUBTFUL, /* blending would spoil it, but its columns or its kind are not settled */
    RC_ADVISED   /* `discrete` for a column of two values, which only a spec can confirm */
} rc_certainty;

/* Some columns that are not plain numbers. They count as in a stream's `kinds`. */
typedef struct rc_trait {
    int32_t start, stop;
    rc_kind kind; /* of a doubtful one the likeliest, or RC_KIND_PLAIN where no kind fits */
    rc_certainty certainty;
    /* The first row that blending with the one before would spoil; NULL and -1 without one. */
    const char *place;
    int32_t row;
} rc_trait;

typedef struct rc_traits {
    const rc_trait *list; /* by column, and none overlaps another */
    size_t count;
    double cycles_per_row; /* the typical frequency of its quickest plain column */
} rc_traits;

typedef struct rc_evidence rc_evidence;

/* NULL without memory. */
rc_evidence *rc_evidence_open(const rc_row_type *row);
void rc_evidence_close(rc_evidence *evidence);

/* Starts an episode. `place` names its file and dataset, and outlives the evidence and its traits.
 */
void rc_evidence_begin(rc_evidence *evidence, const char *place);

/* Takes the episode's next row in time, which is `row` in the file. */
void rc_evidence_add(rc_evidence *evidence, int32_t row, const double *values);

/* Both of the above, for these rows of a view with the evidence's shape. */
bool rc_evidence_read(rc_evidence *evidence, rc_store *store, const rc_view *view, rc_rows rows,
                      const char *place, rc_error *error);

/* Adds later episodes, of the same shape. */
void rc_evidence_merge(rc_evidence *total, const rc_evidence *more);

/* Of the columns that `declared` leaves open. */
bool rc_evidence_judge(const rc_evidence *evidence, rc_kinds_spec declared, rc_arena *arena,
                       rc_traits *traits, rc_error *error);

/* The columns that `kinds` count along: the last axis, or the last two where they are a matrix and
 * one of the kinds is that matrix. */
int64_t rc_kinds_width(rc_kinds_spec kinds, const rc_row_type *row);

#endif

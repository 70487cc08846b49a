/* The verdict on evidence: which columns are not plain numbers. */
#pragma once

#include "daemon/dataset/rules/evidence.h"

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
    const char *label;
    int32_t row;
} rc_trait;

typedef struct rc_traits {
    const rc_trait *list; /* by column, and none overlaps another */
    size_t count;
    double cycles_per_row; /* the typical frequency of its quickest plain column */
} rc_traits;

/* Of the columns that `declared` leaves open. */
bool rc_evidence_judge(const rc_evidence *evidence, rc_kinds_spec declared, rc_arena *arena,
                       rc_traits *traits, rc_error *error);

/* The name of its kind, or words for a rotation that has none. */
const char *rc_trait_likeness(const rc_trait *trait);

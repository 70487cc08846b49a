/* What the values of one entry of `data` say about its streams, over all its files. Each share of
 * the episodes gathers findings of its own. They are merged in order, and then judged. */
#ifndef RC_RESAMPLE_FINDINGS_H
#define RC_RESAMPLE_FINDINGS_H

#include "daemon/resample/counters.h"
#include "daemon/resample/partners.h"

/* Of one course of a dataset, in the episodes where its rows have this shape. */
typedef struct rc_part_finding {
    int32_t number; /* among the dataset's courses */
    rc_row_type row;
    rc_kinds_spec declared;
    rc_sampling sampling;
    rc_evidence *evidence; /* until it is judged; NULL without any */
    bool has_unread;       /* episodes, whose own targets are all on rows */
    bool is_flag;          /* in some episode */
    rc_traits traits;
    rc_counter counter;
} rc_part_finding;

typedef struct rc_finding {
    const char *name; /* the dataset's PATH */
    rc_part_finding *parts;
    size_t part_count;
    bool has_padding; /* in some episode, so every episode gets marks */
    rc_trace trace;
    const char *partner; /* whose rows it repeats; or NULL */
    int shift;           /* its row i belongs at the time of row i + shift */
} rc_finding;

/* Starts out zeroed. */
typedef struct rc_findings {
    rc_finding *list;
    size_t count;
    rc_arena arena;
} rc_findings;

void rc_findings_free(rc_findings *findings);

/* NULL where there is none, or the first argument is NULL. */
const rc_finding *rc_findings_find(const rc_findings *findings, const char *name);
const rc_part_finding *rc_finding_part(const rc_finding *finding, int32_t number,
                                       const rc_row_type *row);

/* The same, but they add what is not there, which may move its siblings. NULL without memory. */
rc_finding *rc_findings_take(rc_findings *findings, const char *name);
rc_part_finding *rc_findings_take_part(rc_findings *findings, rc_finding *finding, int32_t number,
                                       const rc_row_type *row);

/* Adds those of later episodes. */
bool rc_findings_merge(rc_findings *total, const rc_findings *more, rc_error *error);

/* Whether evidence is wanted from episodes that were passed over. */
bool rc_findings_lack_evidence(const rc_findings *findings);

bool rc_findings_judge(rc_findings *findings, rc_error *error);

#endif

/* A statistics pass measures one output over the episodes of some items. Its result is the same at
 * any thread count, since the data alone decides how values are cut and in which order they count.
 */
#pragma once

#include "daemon/containers/store.h"
#include "daemon/transforms/channels.h"
#include "daemon/transforms/plan.h"
#include "kernels/pool.h"

#include <jansson.h>

/* What measuring works with. */
typedef struct rc_statistics_tools {
    rc_store *store;
    rc_pool *pool;
    rc_progress *progress;
} rc_statistics_tools;

typedef struct rc_statistics_pass {
    const char *name; /* of the output */
    const rc_index *index;
    const rc_transform_plan *const *plans; /* for each item; NULL leaves it out */
    int32_t columns;                       /* of all those plans */
    rc_channels channels;                  /* likewise */
    bool is_of_frames;                     /* so many values that their quantiles may be binned */
} rc_statistics_pass;

/* How many numbers each measure has. Below, each of those is called a column. */
static inline int32_t rc_statistics_pass_length(const rc_statistics_pass *pass) {
    return pass->channels.image ? pass->channels.count : pass->columns;
}

/* A further list in measured numbers that met a NaN: for each column null, or the first one's
 * place.
 */
#define RC_FIRST_NAN "first_nan"

typedef struct rc_findings {
    json_t *numbers; /* as in a statistics file; the caller owns it */
    /* NULL; or for each column NULL, or the place of its first infinity. */
    const char **infinities;
    bool by_channel; /* the lists have a number for each channel, not for each column */
} rc_findings;

bool rc_statistics_pass_run(rc_statistics_tools tools, const rc_statistics_pass *pass,
                            rc_arena *arena, rc_findings *findings, rc_error *error);

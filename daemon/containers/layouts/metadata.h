/* What a file's attributes state about its episodes. */
#pragma once

#include "daemon/containers/layouts/tree.h"

/* Overwrites each part of `metadata` that the attributes of `group` state. */
bool rc_metadata_read(const rc_tree *tree, const char *group, rc_metadata *metadata,
                      rc_error *error);

/* Starts out zeroed, for each file. Siblings share what is above them, so it remembers. */
typedef struct rc_inheritance {
    const char *parent;
    rc_metadata metadata;
} rc_inheritance;

/* What the groups above `group` state. The nearest counts. */
bool rc_metadata_above(const rc_tree *tree, const char *group, rc_inheritance *above,
                       rc_error *error);

/* The rate and task from above, unless the group states its own; `samples` from the group alone. */
bool rc_metadata_of_episode(const rc_tree *tree, const char *group, rc_inheritance *above,
                            rc_metadata *metadata, rc_error *error);

/* What an attribute, or a dataset of one number, says by its name. */
typedef enum rc_quantity {
    RC_QUANTITY_NONE,
    RC_QUANTITY_LENGTH,
    RC_QUANTITY_EPISODES,
    RC_QUANTITY_RATE,
    RC_QUANTITY_PERIOD
} rc_quantity;

rc_quantity rc_quantity_of(const char *name);

/* Whether an attribute of this name is believed as the rows' rate. A `rate` or `dt` is not. */
bool rc_states_rate(const char *name);

/* Whether an attribute states another rate than `hz`. If it does so inside a text, `text` is that
 * with the new rate; otherwise NULL. */
bool rc_metadata_restate(const rc_tree *tree, const char *path, const char *name, double hz,
                         bool *changes, const char **text, rc_error *error);

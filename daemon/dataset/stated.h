/* What a file's attributes state about its episodes. */
#ifndef RC_DATASET_STATED_H
#define RC_DATASET_STATED_H

#include "daemon/dataset/tree.h"

typedef struct rc_stated {
    double hz;        /* 0 if not stated */
    const char *task; /* NULL if not stated */
} rc_stated;

/* Overwrites each part of `stated` that the attributes of `group` state. */
bool rc_stated_read(const rc_tree *tree, const char *group, rc_stated *stated, rc_error *error);

/* Starts out zeroed, for each file. Siblings share what is above them, so it remembers. */
typedef struct rc_inheritance {
    const char *parent;
    rc_stated stated;
} rc_inheritance;

/* What the root and the parent of `group` state. */
bool rc_stated_above(const rc_tree *tree, const char *group, rc_inheritance *above,
                     rc_error *error);

#endif

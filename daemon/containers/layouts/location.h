/* What a PATH of the spec names at an episode's location. */
#pragma once

#include "daemon/containers/layouts/tree.h"

/* A dataset, a field of it, or an attribute of any object. */
typedef struct rc_address {
    const char *object;
    const char *field, *attribute; /* at most one is set */
} rc_address;

/* Fails, saying what is there instead, unless `path` names exactly one thing. */
bool rc_location_find(const rc_tree *tree, const rc_location *episode, const char *path,
                      rc_address *address, rc_error *error);

/* Whether `path` names anything, be it a group or several datasets. */
bool rc_location_holds(const rc_tree *tree, const rc_location *episode, const char *path,
                       bool *holds, rc_error *error);

/* The ways in which a file is divided into episodes. */
#ifndef RC_SURVEY_DIVISIONS_H
#define RC_SURVEY_DIVISIONS_H

#include "daemon/containers/layouts/contents.h"
#include "daemon/containers/layouts/layout.h"

typedef struct rc_division {
    rc_layout_spec layout;
    rc_locations places;
    rc_contents contents;  /* of all its episodes together; empty where they are groups */
    rc_contents *suffixed; /* of each place, where those are suffixes; otherwise NULL */
} rc_division;

typedef struct rc_divisions {
    rc_division *list;
    size_t count; /* at least 1 */
} rc_divisions;

bool rc_divisions_find(const rc_tree *tree, rc_divisions *divisions, rc_error *error);

#endif

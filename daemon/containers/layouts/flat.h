/* Files that keep many episodes one after another in the same arrays. */
#pragma once

#include "daemon/containers/layouts/episodes.h"

/* A flag that is never set, or stays set from a success on, shows nothing. */
typedef enum rc_marking { RC_MARKING_NONE, RC_MARKING_ONE, RC_MARKING_MANY } rc_marking;

/* As a layout's `list`. It also tells how many episodes the marker shows. */
bool rc_flat_divide(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                    rc_locations *episodes, rc_marking *marking, rc_error *error);

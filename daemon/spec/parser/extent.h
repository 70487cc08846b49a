/* Measures a YAML text event by event, before it is loaded, and holds it to the limits. A few lines
 * of aliases can stand for billions of values, and libyaml takes quadratic time over some texts. */
#pragma once

#include "daemon/spec/parser/reader.h"

typedef struct rc_amount {
    size_t values, bytes;
} rc_amount;

typedef struct rc_yaml_anchor {
    uint64_t name;    /* its hash */
    rc_amount amount; /* what it stands for; while it is open, the total before it */
    bool is_open;
} rc_yaml_anchor;

/* Starts out zeroed. */
typedef struct rc_extent {
    rc_amount total;
    int depth, anchor_count, alias_count;
    rc_yaml_anchor *open[RC_MAX_SPEC_DEPTH + 1]; /* at each depth, or NULL */
    rc_yaml_anchor anchors[RC_MAX_YAML_ANCHORS];
} rc_extent;

/* Fails the reader at the event that passes a limit. */
void rc_extent_add(rc_extent *extent, rc_reader *reader, const yaml_event_t *event);

/* The episodes that a layout finds in a file, and what a layout must do to find them. */
#pragma once

#include "daemon/containers/layouts/contents.h"
#include "daemon/spec/spec.h"

/* What detection went by, and what it learnt on its way. Zeroed where the layout was given. */
typedef struct rc_detection {
    const char *stream; /* a PATH that the episodes hold, which tells like structures apart */
    bool at_root;       /* the file's root holds it as it stands */
    bool is_marked;     /* a marker shows that the file is one episode */
    uint64_t names;     /* a hash of those around the stream */
} rc_detection;

typedef struct rc_locations {
    rc_location *list;
    size_t count;
    const char *doubt; /* why they may be wrong and then what mends that, or NULL */
    rc_detection detection;
} rc_locations;

bool rc_locations_add(rc_locations *episodes, rc_location episode, rc_arena *arena,
                      rc_error *error);

/* The name of an episode that has only a number. NULL without memory. */
const char *rc_numbered_name(rc_arena *arena, const char *digits);

/* Each of the next two may set the doubt of `episodes`, and fails only for want of resources. */

/* Says why, and offers both layouts. */
bool rc_doubt_between(const rc_tree *tree, const rc_layout_spec *one, const rc_layout_spec *other,
                      rc_locations *episodes, rc_error *error, const char *format, ...)
    __attribute__((format(printf, 6, 7)));

/* If `its` episodes, which are the rival's, have a start that the layout's lack. */
bool rc_doubt_rival(const rc_tree *tree, const rc_layout_spec *layout, const rc_layout_spec *rival,
                    rc_locations its, rc_locations *episodes, rc_error *error);

typedef struct rc_layout_reader {
    /* Adds the file's episodes in natural order, or fails if there is none. They hold `stream`. */
    bool (*list)(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                 rc_locations *episodes, rc_error *error);
    /* Optional. If the file is of its kind, it sets `layout` and adds the episodes. */
    bool (*detect)(const rc_tree *tree, rc_detection *clue, rc_layout_spec *layout,
                   rc_locations *episodes, rc_error *error);
    /* Optional, for commands without a spec: a clue among the file's datasets, or NULL. Without any
     * the clue is the principal dataset's path. */
    const char *(*guess)(const rc_tree *tree, const rc_contents *file);
} rc_layout_reader;

#define RC_DECLARE_READER(kind, reader, ...) extern const rc_layout_reader reader;
RC_LAYOUT_TABLE(RC_DECLARE_READER)

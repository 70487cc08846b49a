/* Finds what looks like an episode marker under a name that no convention knows. */
#pragma once

#include "daemon/containers/layouts/episodes.h"

enum { RC_REMEMBERED = 32 };

/* Hashes of the PATHs that proved to be no markers in earlier files. */
typedef struct rc_cleared_paths {
    uint64_t hashes[RC_REMEMBERED];
    size_t count;
} rc_cleared_paths;

/* Sets the doubt of `episodes` if anything among the file's `contents` would divide the rows of
 * `stream`. */
bool rc_suspects_find(const rc_tree *tree, const rc_layout_spec *layout, const rc_array *stream,
                      const rc_contents *contents, rc_cleared_paths *cleared,
                      rc_locations *episodes, rc_error *error);

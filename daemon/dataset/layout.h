/* Where a file keeps its episodes. */
#ifndef RC_DATASET_LAYOUT_H
#define RC_DATASET_LAYOUT_H

#include "daemon/dataset/contents.h"
#include "daemon/spec/spec.h"

typedef struct rc_places {
    rc_place *list;
    size_t count;
    const char *doubt; /* why the detection may be wrong, or NULL */
} rc_places;

/* The file's episodes in natural order: at least one. RC_LAYOUT_DETECT is replaced by what was
 * found, and markers by their whole paths. Detection tells structures that look alike apart by
 * where the PATH `stream` lies; with NULL it chooses a stream itself. */
bool rc_layout_episodes(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                        rc_places *places, rc_error *error);

/* The same, by the streams of a spec. Any of them may lie in flat arrays. */
bool rc_layout_of_streams(const rc_tree *tree, rc_layout_spec *layout,
                          const rc_stream_spec *streams, size_t count, rc_places *places,
                          rc_error *error);

/* Shares a whole file's contents among places with a `suffix`. Listing the file for each of them
 * would take quadratic time. */
bool rc_contents_by_suffix(const rc_contents *file, rc_places places, rc_arena *arena,
                           rc_contents **of_each, rc_error *error);

#endif

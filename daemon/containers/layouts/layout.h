/* Where a file keeps its episodes. */
#pragma once

#include "daemon/containers/layouts/suspects.h"

/* The file's episodes in natural order: at least one. RC_LAYOUT_DETECT is replaced by what was
 * found, and markers by their whole paths. Detection tells structures that look alike apart by
 * where the PATH `stream` lies; with NULL it chooses a stream itself. */
bool rc_layout_episodes(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                        rc_locations *episodes, rc_error *error);

/* The same, by the streams of a spec. Any of them may lie in flat arrays. */
bool rc_layout_of_streams(const rc_tree *tree, rc_layout_spec *layout,
                          const rc_stream_spec *streams, size_t count, rc_locations *episodes,
                          rc_error *error);

/* What the earlier files of one entry have shown. Starts out zeroed. */
typedef struct rc_layout_memory {
    rc_names files; /* all of them, if the caller tells */
    struct rc_file_kind {
        uint64_t names; /* a hash of those around the streams */
        int files;      /* that were looked through, and had nothing doubtful */
        uint64_t largest;
    } kinds[RC_REMEMBERED];
    size_t kind_count;
    rc_cleared_paths cleared;
    struct {
        char file[512], layout[256];
        uint64_t stream;
        bool is_divided;
    } first; /* with flat arrays */
} rc_layout_memory;

/* Completes `doubt`, after either of the above. There is none if a stream accepts it. Without
 * streams, every dataset may be one. */
bool rc_locations_seek_doubt(const rc_tree *tree, const rc_layout_spec *layout,
                             const rc_stream_spec *streams, size_t count, rc_layout_memory *memory,
                             rc_locations *episodes, rc_error *error);

/* Fails with `doubtful_layout`, if there is a doubt. */
bool rc_locations_refuse_doubt(const rc_tree *tree, rc_locations episodes, rc_error *error);

/* Shares a whole file's contents among episodes with a `suffix`. Listing the file for each of them
 * would take quadratic time. */
bool rc_contents_by_suffix(const rc_contents *file, rc_locations episodes, rc_arena *arena,
                           rc_contents **of_each, rc_error *error);

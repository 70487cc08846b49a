/* Where a file keeps its episodes. */
#ifndef RC_CONTAINERS_LAYOUTS_LAYOUT_H
#define RC_CONTAINERS_LAYOUTS_LAYOUT_H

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

/* The file's episodes in natural order: at least one. RC_LAYOUT_DETECT is replaced by what was
 * found, and markers by their whole paths. Detection tells structures that look alike apart by
 * where the PATH `stream` lies; with NULL it chooses a stream itself. */
bool rc_layout_episodes(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                        rc_locations *places, rc_error *error);

/* The same, by the streams of a spec. Any of them may lie in flat arrays. */
bool rc_layout_of_streams(const rc_tree *tree, rc_layout_spec *layout,
                          const rc_stream_spec *streams, size_t count, rc_locations *places,
                          rc_error *error);

enum { RC_REMEMBERED = 32 };

/* What the earlier files of one entry have shown. Starts out zeroed. */
typedef struct rc_layout_memory {
    struct rc_file_kind {
        uint64_t names; /* a hash of those around the streams */
        int files;      /* that were looked through, and had nothing doubtful */
        uint64_t largest;
    } kinds[RC_REMEMBERED];
    uint64_t cleared[RC_REMEMBERED]; /* hashes of PATHs that proved to be no markers */
    size_t kind_count, cleared_count;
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
                             rc_locations *places, rc_error *error);

/* Fails with `doubtful_layout`, if there is a doubt. */
bool rc_locations_refuse_doubt(const rc_tree *tree, rc_locations places, rc_error *error);

/* Shares a whole file's contents among places with a `suffix`. Listing the file for each of them
 * would take quadratic time. */
bool rc_contents_by_suffix(const rc_contents *file, rc_locations places, rc_arena *arena,
                           rc_contents **of_each, rc_error *error);

#endif

/* The ways in which a file can keep its episodes. A new one is a row here, and a file in
 * daemon/containers/layouts that defines its rc_layout_reader. */
#pragma once

#include "daemon/base/string_builder.h"

enum { RC_MAX_LAYOUT_PATHS = 16 };

/* What a layout's PATHs say, which `resample` must keep true. */
typedef enum rc_marks {
    RC_MARKS_NOTHING,
    RC_MARKS_FIRST_ROW, /* a flag for each row */
    RC_MARKS_LAST_ROW,
    RC_MARKS_EVERY_ROW, /* the episode of each row */
    RC_MARKS_PROGRESS,  /* how far each row is into its episode */
    RC_MARKS_EPISODES   /* a value for each episode: its first row, last row, end or length */
} rc_marks;

/* Its kind and its reader, then its rc_layout_info. Detection tries them in this order, and the
 * last suits any file. */
#define RC_LAYOUT_TABLE(ROW)                                                                       \
    ROW(RC_LAYOUT_GROUPS, rc_groups_reader, "groups", 1, RC_MARKS_NOTHING)                         \
    ROW(RC_LAYOUT_FLAGS, rc_flat_reader, "flags", RC_MAX_LAYOUT_PATHS, RC_MARKS_LAST_ROW)          \
    ROW(RC_LAYOUT_STARTS, rc_flat_reader, "starts", 1, RC_MARKS_FIRST_ROW)                         \
    ROW(RC_LAYOUT_ENDS, rc_flat_reader, "ends", 1, RC_MARKS_EPISODES)                              \
    ROW(RC_LAYOUT_LENGTHS, rc_flat_reader, "lengths", 1, RC_MARKS_EPISODES)                        \
    ROW(RC_LAYOUT_OFFSETS, rc_flat_reader, "offsets", 1, RC_MARKS_EPISODES)                        \
    ROW(RC_LAYOUT_LAST_ROWS, rc_flat_reader, "last_rows", 1, RC_MARKS_EPISODES)                    \
    ROW(RC_LAYOUT_RESTARTS, rc_flat_reader, "restarts", 1, RC_MARKS_PROGRESS)                      \
    ROW(RC_LAYOUT_IDS, rc_flat_reader, "ids", 1, RC_MARKS_EVERY_ROW)                               \
    ROW(RC_LAYOUT_SUFFIX, rc_suffix_reader, "suffix", 0, RC_MARKS_NOTHING)                         \
    ROW(RC_LAYOUT_FILE, rc_whole_file_reader, "file", 0, RC_MARKS_NOTHING)

#define RC_LAYOUT_KIND(kind, ...) kind,
typedef enum rc_layout_kind {
    RC_LAYOUT_DETECT,
    RC_LAYOUT_TABLE(RC_LAYOUT_KIND) RC_LAYOUT_COUNT
} rc_layout_kind;

typedef struct rc_layout_info {
    const char *name; /* in a spec: a word if it takes no PATH, and otherwise a key */
    int most_paths;
    rc_marks marks;
} rc_layout_info;

extern const rc_layout_info rc_layouts[RC_LAYOUT_COUNT];

typedef struct rc_layout_spec {
    rc_layout_kind kind;
    const char *paths[RC_MAX_LAYOUT_PATHS]; /* the groups' pattern, or the markers; then NULL */
} rc_layout_spec;

bool rc_layout_equal(const rc_layout_spec *a, const rc_layout_spec *b);

/* As a spec writes it. */
const char *rc_layout_text(rc_builder *builder, const rc_layout_spec *layout);

/* A flag that is written "~not_dones" counts where it is 0. This gives its PATH. */
static inline const char *rc_marker_path(const char *marker) {
    return marker + (*marker == '~');
}

/* NULL without memory. */
static inline const char *rc_marker_inverted(rc_arena *arena, const char *path) {
    return rc_arena_format(arena, "~%s", path);
}

static inline const char *rc_layout_name(rc_layout_kind kind) {
    return rc_layouts[kind].name;
}

static inline bool rc_layout_lists_episodes(rc_layout_kind kind) {
    return rc_layouts[kind].marks == RC_MARKS_EPISODES;
}

#include "daemon/dataset/flat.h"

#include "daemon/dataset/view.h"

#include <stdlib.h>
#include <string.h>

typedef enum marking {
    END_FLAGS, /* may also stay set from a success to the end */
    START_FLAGS,
    IDS,
    END_ROWS
} marking;

static const struct marker {
    const char *name;
    marking marking;
} markers[] = {
    {"terminals", END_FLAGS},
    {"timeouts", END_FLAGS},
    {"dones", END_FLAGS},
    {"done", END_FLAGS},
    {"terminations", END_FLAGS},
    {"truncations", END_FLAGS},
    {"terminated", END_FLAGS},
    {"truncated", END_FLAGS},
    {"is_last", END_FLAGS},
    {"is_terminal", END_FLAGS},
    {"is_first", START_FLAGS},
    {"episode_starts", START_FLAGS},
    {"episode_index", IDS},
    {"episode_id", IDS},
    {"episode_ids", IDS},
    {"episode", IDS},
    {"traj_id", IDS},
    {"trajectory_id", IDS},
    {"episode_ends", END_ROWS},
    {"meta/episode_ends", END_ROWS},
};

static bool starts_episode(marking kind, long double before, long double value) {
    return kind == END_FLAGS     ? before > 0 && value == 0
           : kind == START_FLAGS ? value > 0
                                 : kind == END_ROWS || before != value;
}

/* What cannot be read as one number a row is taken to be no marker. */
static bool check_marker(const rc_tree *tree, const char *group, const struct marker *marker,
                         rc_error *error) {
    rc_node_kind kind;
    rc_array array;
    if (!rc_tree_kind(tree, group, marker->name, &kind, error))
        return false;
    if (kind != RC_NODE_DATASET || !rc_array_open(tree, group, marker->name, &array, error) ||
        array.row.elements != 1)
        return true;
    void *values = malloc(array.rows * rc_row_bytes(&array.row));
    bool ok =
        values ? rc_array_read(tree->store, &array, (rc_rows){NULL, 0, array.rows}, values, error)
               : rc_fail_memory(error);
    for (size_t row = 1; ok && row < (size_t)array.rows; row++)
        if (starts_episode(marker->marking, rc_element_at(values, array.row.dtype, row - 1),
                           rc_element_at(values, array.row.dtype, row)))
            ok = rc_fail(error, RC_ERROR_DATA,
                         "%s: %s divides the rows into episodes (see its row %zu), which this "
                         "version cannot split; if the file is one episode, write layout: file",
                         tree->file->path, array.path, row);
    free(values);
    return ok;
}

bool rc_refuse_flat_episodes(const rc_tree *tree, const char *stream_path, rc_error *error) {
    for (const char *end = stream_path; end && *end; end = strchr(end + 1, '/')) {
        const char *group =
            rc_arena_format(tree->arena, "%.*s", (int)(end - stream_path), stream_path);
        if (!group)
            return rc_fail_memory(error);
        for (size_t i = 0; i < sizeof markers / sizeof *markers; i++)
            if (!check_marker(tree, group, &markers[i], error))
                return false;
    }
    return true;
}

/* Episodes that are told apart by the end of their datasets' names: actions_0, actions_1. */
#include "daemon/containers/layouts/conventions.h"
#include "daemon/containers/layouts/episodes.h"

#include <stdlib.h>
#include <string.h>

/* Of every dataset, so that an episode which lacks one stream is reported and not passed over. */
static bool add_episodes(const rc_tree *tree, rc_locations *episodes, rc_error *error) {
    rc_names paths, suffixes = {0};
    if (!rc_tree_list(tree, "", true, &paths, error))
        return false;
    for (size_t i = 0; i < paths.count; i++) {
        const char *suffix = rc_number_suffix(paths.names[i]);
        rc_node_kind kind = RC_NODE_GROUP;
        if ((suffix && !rc_tree_kind(tree, paths.names[i], &kind, error)) ||
            (kind != RC_NODE_GROUP && !rc_names_add(&suffixes, suffix, tree->arena, error)))
            return false;
    }
    rc_names_sort(suffixes);
    for (size_t i = 0; i < suffixes.count; i++) {
        const char *suffix = suffixes.names[i];
        if (i > 0 && strcmp(suffix, suffixes.names[i - 1]) == 0)
            continue;
        rc_location episode = {.group = "", .suffix = suffix};
        if (!(episode.name = rc_numbered_name(tree->arena, suffix + 1)))
            return rc_fail_memory(error);
        if (!rc_locations_add(episodes, episode, tree->arena, error))
            return false;
    }
    return true;
}

static bool list(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                 rc_locations *episodes, rc_error *error) {
    (void)layout, (void)stream;
    return add_episodes(tree, episodes, error) &&
           (episodes->count > 0 ||
            rc_fail(error, RC_ERROR_DATA,
                    "%s holds no episodes: no dataset's name ends in a number, as actions_0 does",
                    tree->file->path));
}

static bool detect(const rc_tree *tree, rc_detection *clue, rc_layout_spec *layout,
                   rc_locations *episodes, rc_error *error) {
    if (clue->at_root)
        return true;
    bool found = false;
    if (!add_episodes(tree, episodes, error))
        return false;
    for (size_t i = 0; i < episodes->count && !found; i++)
        if (!rc_location_holds(tree, &episodes->list[i], clue->stream, &found, error))
            return false;
    if (found)
        *layout = (rc_layout_spec){.kind = RC_LAYOUT_SUFFIX};
    else
        *episodes = (rc_locations){0};
    return true;
}

/* One stem alone, as in joint_1 and joint_2, or a stream with no number but as many rows, means one
 * episode. */
static const char *guess(const rc_tree *tree, const rc_contents *file) {
    const char *first = NULL;
    size_t stem = 0;
    int32_t rows = 0;
    bool several = false;
    for (const rc_entry *e = file->entries; e < file->entries + file->count; e++) {
        const char *suffix = rc_number_suffix(e->name);
        if (!suffix || e->array.holds > RC_HOLDS_TABLE || e->array.rows < 2)
            continue;
        if (!first)
            first = e->name, rows = e->array.rows, stem = (size_t)(suffix - e->name);
        several |= (size_t)(suffix - e->name) != stem || strncmp(e->name, first, stem) != 0;
    }
    for (const rc_entry *e = file->entries; e < file->entries + file->count; e++)
        several &= rc_number_suffix(e->name) ||
                   (abs(e->array.rows - rows) > 1 && !rc_names_actions(e->name));
    return several ? rc_arena_format(tree->arena, "%.*s", (int)stem, first) : NULL;
}

const rc_layout_reader rc_suffix_reader = {.list = list, .detect = detect, .guess = guess};

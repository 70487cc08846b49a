/* A file that is one episode. */
#include "daemon/containers/layouts/episodes.h"

static bool list(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                 rc_locations *episodes, rc_error *error) {
    (void)layout, (void)stream;
    return rc_locations_add(episodes, RC_WHOLE_FILE, tree->arena, error);
}

static bool detect(const rc_tree *tree, rc_detection *clue, rc_layout_spec *layout,
                   rc_locations *episodes, rc_error *error) {
    *layout = (rc_layout_spec){.kind = RC_LAYOUT_FILE};
    return list(tree, layout, clue->stream, episodes, error);
}

const rc_layout_reader rc_whole_file_reader = {.list = list, .detect = detect};

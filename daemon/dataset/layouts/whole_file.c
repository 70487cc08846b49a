/* A file that is one episode. */
#include "daemon/dataset/layouts/readers.h"

static bool list(const rc_tree *tree, rc_layout_spec *layout, rc_places *places, rc_error *error) {
    (void)layout;
    return rc_places_add(places, RC_WHOLE_FILE, tree->arena, error);
}

static bool detect(const rc_tree *tree, rc_clue clue, rc_layout_spec *layout, rc_places *places,
                   rc_error *error) {
    (void)clue;
    *layout = (rc_layout_spec){.kind = RC_LAYOUT_FILE};
    return list(tree, layout, places, error);
}

const rc_layout_reader rc_whole_file_reader = {.list = list, .detect = detect};

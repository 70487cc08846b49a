#include "daemon/spec/layouts.h"

#include "daemon/base/text.h"

#define INFO(kind, reader, ...) [kind] = {__VA_ARGS__},
const rc_layout_info rc_layouts[RC_LAYOUT_COUNT] = {[RC_LAYOUT_DETECT] = {.name = ""},
                                                    RC_LAYOUT_TABLE(INFO)};

bool rc_layout_equal(const rc_layout_spec *a, const rc_layout_spec *b) {
    bool equal = a->kind == b->kind;
    for (int i = 0; equal && i < RC_MAX_LAYOUT_PATHS; i++)
        equal = rc_same_text(a->paths[i], b->paths[i]);
    return equal;
}

const char *rc_layout_text(rc_builder *builder, const rc_layout_spec *layout) {
    const char *paths = "", *name = rc_layout_name(layout->kind);
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS && layout->paths[i]; i++)
        paths = rc_builder_join(builder, paths, ", ", rc_builder_yaml(builder, layout->paths[i]));
    return !*paths ? name
           : rc_layouts[layout->kind].most_paths > 1
               ? rc_builder_format(builder, "{%s: [%s]}", name, paths)
               : rc_builder_format(builder, "{%s: %s}", name, paths);
}

#include "daemon/spec/sections.h"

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

/* The layouts that are written as a key, or those that are a word. */
typedef struct choices {
    const char *names[RC_LAYOUT_COUNT];
    rc_layout_kind kinds[RC_LAYOUT_COUNT];
} choices;

static choices list_choices(bool keys) {
    choices list = {0};
    int count = 0;
    for (rc_layout_kind kind = RC_LAYOUT_DETECT + 1; kind < RC_LAYOUT_COUNT; kind++) {
        if ((rc_layouts[kind].most_paths > 0) != keys)
            continue;
        list.names[count] = rc_layouts[kind].name;
        list.kinds[count++] = kind;
    }
    return list;
}

static rc_layout_spec read_map(rc_reader *reader, rc_value map) {
    choices keys = list_choices(true);
    if (rc_read_map(reader, map, keys.names) != 1) {
        rc_reader_fail(reader, map, "layout takes one of %s",
                       rc_words_text(keys.names, " and ").text);
        return (rc_layout_spec){0};
    }
    rc_value paths = rc_read_entry(reader, map, 0);
    rc_layout_spec layout = {.kind = keys.kinds[rc_find_word(keys.names, paths.key)]};
    size_t count = rc_read_list_up_to(reader, rc_read_required(reader, map, paths.key),
                                      rc_layouts[layout.kind].most_paths);
    for (size_t i = 0; i < count; i++)
        layout.paths[i] = rc_read_path(reader, rc_read_item(reader, paths, i));
    return layout;
}

rc_layout_spec rc_read_layout(rc_reader *reader, rc_value value, rc_layout_spec fallback) {
    if (rc_value_is_map(value))
        return read_map(reader, value);
    choices words = list_choices(false);
    const char *word = rc_read_text(reader, value);
    int choice = rc_find_word(words.names, word);
    if (word && choice < 0)
        rc_reader_fail(reader, value,
                       "layout must be %s, or a mapping such as {groups: \"data/demo_*\"} "
                       "or {flags: [terminals]}, not '%.100s'",
                       rc_words_text(words.names, ", ").text, word);
    return choice < 0 ? fallback : (rc_layout_spec){.kind = words.kinds[choice]};
}

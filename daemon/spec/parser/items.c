#include "daemon/spec/parser/items.h"

typedef struct inherited {
    rc_layout_spec layout;
    rc_clock_spec clock;
    int hz_line;
    rc_stream_list streams;
} inherited;

/* The layouts that are written as a key, or those that are a word. */
typedef struct layout_choices {
    const char *names[RC_LAYOUT_COUNT];
    rc_layout_kind kinds[RC_LAYOUT_COUNT];
} layout_choices;

static layout_choices list_choices(bool keys) {
    layout_choices list = {0};
    int count = 0;
    for (rc_layout_kind kind = RC_LAYOUT_DETECT + 1; kind < RC_LAYOUT_COUNT; kind++) {
        if ((rc_layouts[kind].most_paths > 0) != keys)
            continue;
        list.names[count] = rc_layouts[kind].name;
        list.kinds[count++] = kind;
    }
    return list;
}

static rc_layout_spec read_layout_map(rc_reader *reader, rc_value map) {
    layout_choices keys = list_choices(true);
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

static rc_layout_spec read_layout(rc_reader *reader, rc_value value, rc_layout_spec fallback) {
    if (rc_value_is_map(value))
        return read_layout_map(reader, value);
    layout_choices words = list_choices(false);
    const char *word = rc_read_text(reader, value);
    int choice = rc_find_word(words.names, word);
    if (word && choice < 0)
        rc_reader_fail(reader, value,
                       "layout must be %s, or a mapping such as {groups: \"data/demo_*\"} "
                       "or {flags: [terminals]}, not '%.100s'",
                       rc_words_text(words.names, ", ").text, word);
    return choice < 0 ? fallback : (rc_layout_spec){.kind = words.kinds[choice]};
}

static void read_select(rc_reader *reader, rc_value list, rc_item_spec *item) {
    size_t count = rc_read_list(reader, list);
    rc_selection *select = count ? rc_reader_array(reader, count, sizeof *select) : NULL;
    for (size_t i = 0; select && i < count; i++) {
        rc_value entry = rc_read_item(reader, list, i);
        select[i].line = entry.line;
        if (rc_value_is_integer(entry))
            select[i].number = rc_read_integer(reader, entry, 0, INT32_MAX, 0);
        else
            select[i].name = rc_read_path(reader, entry);
    }
    if (!select)
        return;
    qsort(select, count, sizeof *select, rc_selection_compare);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || rc_selection_compare(&select[item->select_count - 1], &select[i]) != 0)
            select[item->select_count++] = select[i];
    item->select = select;
}

static rc_item_spec read_item(rc_reader *reader, rc_value value, const inherited *common,
                              const rc_stream_uses *uses) {
    rc_value path = value;
    if (rc_value_is_map(value)) {
        rc_read_map(reader, value,
                    RC_WORDS("path", "split", "select", "weight", "layout", "hz", "time", "streams",
                             "stats"));
        path = rc_read_required(reader, value, "path");
    }
    rc_item_spec item = {.path = rc_read_text(reader, path), .line = value.line};
    item.split = rc_read_text(reader, rc_read_key(reader, value, "split"));
    item.stats = rc_read_text(reader, rc_read_key(reader, value, "stats"));
    read_select(reader, rc_read_key(reader, value, "select"), &item);
    item.weight = rc_read_number(reader, rc_read_key(reader, value, "weight"), 0, 1e15, -1);
    item.layout = read_layout(reader, rc_read_key(reader, value, "layout"), common->layout);
    rc_stream_list own = rc_read_streams(reader, rc_read_key(reader, value, "streams"), uses);
    item.clock = rc_read_clock(reader, value, common->clock);
    rc_value hz = rc_read_key(reader, value, "hz");
    item.hz_line = hz.node ? hz.line : common->hz_line;
    rc_resolve_streams(reader, uses, own, common->streams, &item);
    return item;
}

void rc_read_items(rc_reader *reader, rc_value root, const rc_stream_uses *uses) {
    inherited common = {0};
    common.layout = read_layout(reader, rc_read_key(reader, root, "layout"), common.layout);
    common.clock = rc_read_clock(reader, root, common.clock);
    common.hz_line = rc_read_key(reader, root, "hz").line;
    common.streams = rc_read_streams(reader, rc_read_key(reader, root, "streams"), uses);

    rc_value list = rc_read_required(reader, root, "data");
    size_t count = rc_read_list(reader, list);
    rc_item_spec *items = rc_reader_array(reader, count, sizeof *items);
    bool any_draws = false;
    for (size_t i = 0; items && i < count && !reader->failed; i++) {
        rc_value entry = rc_read_item(reader, list, i);
        reader->line = entry.line;
        items[i] = read_item(reader, entry, &common, uses);
        if ((items[i].weight < 0) != (items[0].weight < 0))
            rc_reader_fail(reader, entry, "give a weight to every entry of data, or to none");
        any_draws |= items[i].weight != 0;
    }
    if (!any_draws)
        rc_reader_fail(reader, list, "every weight is 0");
    reader->spec->items = items;
    reader->spec->item_count = (int32_t)count;
}

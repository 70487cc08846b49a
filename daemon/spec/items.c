/* The entries of `data`, each with the layout and streams that it inherits or overrides. */
#include "daemon/spec/sections.h"

typedef struct inherited {
    rc_layout_spec layout;
    rc_clock_spec clock;
    int hz_line;
    rc_stream_list streams;
} inherited;

static int compare_selections(const void *a, const void *b) {
    const rc_selection *x = a, *y = b;
    if (x->name && y->name)
        return strcmp(x->name, y->name);
    return x->name ? 1 : y->name ? -1 : (x->number > y->number) - (x->number < y->number);
}

const rc_selection *rc_selection_find(const rc_item_spec *item, rc_selection wanted) {
    return bsearch(&wanted, item->select, item->select_count, sizeof wanted, compare_selections);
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
    qsort(select, count, sizeof *select, compare_selections);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_selections(&select[item->select_count - 1], &select[i]) != 0)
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
    item.layout = rc_read_layout(reader, rc_read_key(reader, value, "layout"), common->layout);
    rc_stream_list own = rc_read_streams(reader, rc_read_key(reader, value, "streams"), uses);
    item.clock = rc_read_clock(reader, value, common->clock);
    rc_value hz = rc_read_key(reader, value, "hz");
    item.hz_line = hz.node ? hz.line : common->hz_line;
    rc_resolve_streams(reader, uses, own, common->streams, &item);
    return item;
}

void rc_read_items(rc_reader *reader, rc_value root, const rc_stream_uses *uses) {
    inherited common = {0};
    common.layout = rc_read_layout(reader, rc_read_key(reader, root, "layout"), common.layout);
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

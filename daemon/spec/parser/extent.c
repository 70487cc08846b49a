#include "daemon/spec/parser/extent.h"

#include "daemon/base/text.h"
#include "proto/wire.h"

#include <xxhash.h>

static uint64_t hash_of(const yaml_char_t *name) {
    return XXH3_64bits(name, strlen((const char *)name));
}

static rc_yaml_anchor *open_anchor(rc_extent *extent, rc_reader *reader, rc_value at,
                                   const yaml_char_t *name) {
    if (name && extent->anchor_count == RC_MAX_YAML_ANCHORS)
        rc_reader_fail(reader, at, "a spec may have at most %d YAML anchors", RC_MAX_YAML_ANCHORS);
    if (!name || reader->failed)
        return NULL;
    rc_yaml_anchor *anchor = &extent->anchors[extent->anchor_count++];
    *anchor = (rc_yaml_anchor){hash_of(name), extent->total, true};
    return anchor;
}

static void close_anchor(const rc_extent *extent, rc_yaml_anchor *anchor) {
    if (!anchor)
        return;
    anchor->amount.values = extent->total.values - anchor->amount.values;
    anchor->amount.bytes = extent->total.bytes - anchor->amount.bytes;
    anchor->is_open = false;
}

/* Loading refuses a name that no anchor has, or that two have. */
static void add_alias(rc_extent *extent, rc_reader *reader, rc_value at, const yaml_char_t *name) {
    if (++extent->alias_count > RC_MAX_YAML_ALIASES)
        rc_reader_fail(reader, at, "a spec may have at most %d YAML aliases", RC_MAX_YAML_ALIASES);
    uint64_t hash = hash_of(name);
    for (const rc_yaml_anchor *a = extent->anchors; a < extent->anchors + extent->anchor_count;
         a++) {
        if (a->name != hash)
            continue;
        if (a->is_open)
            rc_reader_fail(reader, at, "the alias *%.100s lies inside what it stands for", name);
        extent->total.values += a->amount.values;
        extent->total.bytes += a->amount.bytes;
    }
}

static void add_scalar(rc_extent *extent, rc_reader *reader, rc_value at,
                       const yaml_event_t *event) {
    if (event->data.scalar.length > RC_MAX_VALUE_BYTES)
        rc_reader_fail(reader, at, "a key or a value may have at most %d bytes",
                       RC_MAX_VALUE_BYTES);
    rc_yaml_anchor *anchor = open_anchor(extent, reader, at, event->data.scalar.anchor);
    extent->total.values++;
    extent->total.bytes += event->data.scalar.length;
    close_anchor(extent, anchor);
}

static void descend(rc_extent *extent, rc_reader *reader, rc_value at, const yaml_char_t *anchor) {
    if (extent->depth == RC_MAX_SPEC_DEPTH)
        rc_reader_fail(reader, at, "nested over %d deep", RC_MAX_SPEC_DEPTH);
    else
        extent->open[++extent->depth] = open_anchor(extent, reader, at, anchor);
    extent->total.values++;
}

void rc_extent_add(rc_extent *extent, rc_reader *reader, const yaml_event_t *event) {
    rc_value at = rc_value_at(event->start_mark);
    if (event->type == YAML_SCALAR_EVENT)
        add_scalar(extent, reader, at, event);
    else if (event->type == YAML_ALIAS_EVENT)
        add_alias(extent, reader, at, event->data.alias.anchor);
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        descend(extent, reader, at, event->data.sequence_start.anchor);
    else if (event->type == YAML_MAPPING_START_EVENT)
        descend(extent, reader, at, event->data.mapping_start.anchor);
    else if (event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT)
        close_anchor(extent, extent->open[extent->depth--]);

    const char *note = extent->alias_count ? "with its aliases written out, " : "";
    if (extent->total.values > RC_MAX_SPEC_VALUES)
        rc_reader_fail(reader, at, "%sthe spec has more than %d keys and values", note,
                       RC_MAX_SPEC_VALUES);
    if (extent->total.bytes > RC_MAX_SPEC_BYTES)
        rc_reader_fail(reader, at, "%sthe spec is larger than %s", note,
                       rc_size_text(RC_MAX_SPEC_BYTES).text);
}

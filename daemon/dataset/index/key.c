#include "daemon/dataset/index/key.h"

#include "daemon/files/root.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(rc_stream_spec) == 168 && sizeof(rc_item_spec) == 232 &&
                   sizeof(rc_time_spec) == 56,
               "a new field that indexing reads must enter the key");

#define ADD(key, type, ...)                                                                        \
    rc_identity_add(key, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void add_text(rc_identity *key, const char *text) {
    rc_identity_add(key, text, text ? strlen(text) + 1 : 0);
}

/* The warning for a skipped episode may name the line. */
static void add_columns(rc_identity *key, const rc_spec *spec, rc_columns columns) {
    ADD(key, int64_t, (int64_t)columns.count,
        spec->skip_bad_episodes && columns.count ? columns.line : 0);
    for (size_t i = 0; i < columns.count; i++) {
        rc_column_range range = columns.ranges[i];
        ADD(key, int64_t, range.start, range.stop, range.is_index, range.to_end);
    }
}

static void add_stream(rc_identity *key, const rc_spec *spec, const rc_stream_spec *stream) {
    const rc_source_spec *source = &stream->source;
    const rc_time_spec *time = stream->clock.time;
    ADD(key, double, stream->clock.hz, stream->latency, stream->max_gap, stream->tolerance);
    ADD(key, int64_t, stream->interp, stream->sort, source->constant, (int64_t)source->field_count,
        time ? time->per_second : -1);
    ADD(key, int64_t, stream->latched, stream->has_image_stages, stream->image,
        stream->image_shape[0], stream->image_shape[1], stream->image_shape[2], stream->accept);
    add_text(key, source->path);
    for (size_t i = 0; i < source->field_count; i++)
        add_text(key, source->fields[i]);
    for (size_t i = 0; i < stream->kinds.count; i++)
        ADD(key, int64_t, stream->kinds.entries[i].kind); /* they overrule the look of a frame */
    add_columns(key, spec, source->columns);
    if (!time)
        return;
    add_text(key, time->path);
    add_text(key, time->nanos);
    add_columns(key, spec, time->column);
}

static void add_item(rc_identity *key, const rc_spec *spec, const rc_item_spec *item) {
    add_text(key, item->path);
    add_text(key, item->split);
    add_text(key, rc_layout_name(item->layout.kind));
    ADD(key, double, item->clock.hz, item->select ? (double)item->select_count : -1);
    for (size_t i = 0; item->select && i < item->select_count; i++) {
        add_text(key, item->select[i].name);
        ADD(key, int64_t, item->select[i].number);
    }
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS; i++)
        add_text(key, item->layout.paths[i]);
    for (int32_t i = 0; i < spec->stream_count; i++)
        add_stream(key, spec, &item->streams[i]);
}

rc_identity rc_index_key(const rc_spec *spec) {
    rc_identity key = {0};
    bool steps_in_hz = false;
    for (int32_t i = 0; i < spec->output_count; i++)
        steps_in_hz |= spec->outputs[i].hz > 0;
    add_text(&key, RC_VERSION);
    /* These decide where external links and virtual datasets lead. */
    add_text(&key, rc_root_path());
    add_text(&key, getenv("HDF5_EXT_PREFIX"));
    add_text(&key, getenv("HDF5_VDS_PREFIX"));
    ADD(&key, double, spec->anchors.hz, spec->holdout.fraction);
    ADD(&key, int64_t, spec->item_count, spec->stream_count, spec->skip_bad_episodes, steps_in_hz,
        spec->anchors.stream, spec->anchors.skip_first, spec->anchors.skip_last,
        spec->holdout.validation, (int64_t)spec->holdout.seed, spec->accept);
    for (const rc_item_spec *item = spec->items; item < spec->items + spec->item_count; item++) {
        add_text(&key, item->path[0] == '/' ? NULL : spec->base_dir);
        add_text(&key, item->path[0] == '~' ? spec->home : NULL);
        add_item(&key, spec, item);
    }
    return key;
}

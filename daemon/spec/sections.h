/* The readers of the spec's sections, private to this folder. */
#ifndef RC_SPEC_SECTIONS_H
#define RC_SPEC_SECTIONS_H

#include "daemon/spec/reader.h"

/* The streams in use, in the order in which the spec first names them. */
typedef struct rc_stream_uses {
    const char *names[RC_MAX_STREAMS];
    int lines[RC_MAX_STREAMS];
    bool has_image_stages[RC_MAX_STREAMS]; /* in some output */
    int32_t count;
} rc_stream_uses;

typedef struct rc_stream_list {
    const rc_stream_spec *streams;
    const rc_stream_spec **by_name;
    size_t count;
} rc_stream_list;

/* columns.c. `text` is the range as written at `value`, or NULL after a fault. */
rc_column_range rc_read_column_range(rc_reader *reader, rc_value value, const char *text);
rc_columns rc_read_columns(rc_reader *reader, rc_value value);

/* doubts.c */
rc_doubts rc_read_doubts(rc_reader *reader, rc_value list);

/* kinds.c */
rc_kinds_spec rc_read_kinds(rc_reader *reader, rc_value map);

/* layouts.c */
rc_layout_spec rc_read_layout(rc_reader *reader, rc_value value, rc_layout_spec fallback);

/* streams.c */
const char *rc_read_path(rc_reader *reader, rc_value value);
double rc_read_rate(rc_reader *reader, rc_value value);
rc_clock_spec rc_read_clock(rc_reader *reader, rc_value map, rc_clock_spec fallback);
rc_stream_list rc_read_streams(rc_reader *reader, rc_value map, const rc_stream_uses *uses);
int32_t rc_read_stream_use(rc_reader *reader, rc_value name, rc_stream_uses *uses);
void rc_resolve_streams(rc_reader *reader, const rc_stream_uses *uses, rc_stream_list own,
                        rc_stream_list common, rc_item_spec *item);

/* stages.c */

/* Whether the value of `normalize` is an image's: unit, signed, imagenet or {mean, std}. */
bool rc_normalize_is_for_images(rc_reader *reader, rc_value value);

/* `map` is the output. It leaves an image's `normalize` to the caller. */
rc_stages_spec rc_read_stages(rc_reader *reader, rc_value map, rc_stream_uses *uses);

/* images.c. `map` is the output. */
rc_image_spec rc_read_image(rc_reader *reader, rc_value map);
extern const char *const rc_image_scaling_names[];

/* ops.c */
rc_ops_spec rc_read_ops(rc_reader *reader, rc_value list, int32_t steps);

/* outputs.c */
void rc_read_outputs(rc_reader *reader, rc_value map, rc_value complete, rc_stream_uses *uses);

/* items.c */
void rc_read_items(rc_reader *reader, rc_value root, const rc_stream_uses *uses);

#endif

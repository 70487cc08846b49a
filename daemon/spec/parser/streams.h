/* Streams, with their columns and clocks. */
#pragma once

#include "daemon/spec/parser/reader.h"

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

rc_columns rc_read_columns(rc_reader *reader, rc_value value);
rc_doubts rc_read_doubts(rc_reader *reader, rc_value list);
const char *rc_read_path(rc_reader *reader, rc_value value);
double rc_read_rate(rc_reader *reader, rc_value value);
rc_clock_spec rc_read_clock(rc_reader *reader, rc_value map, rc_clock_spec fallback);
rc_stream_list rc_read_streams(rc_reader *reader, rc_value map, const rc_stream_uses *uses);
int32_t rc_read_stream_use(rc_reader *reader, rc_value name, rc_stream_uses *uses);
void rc_resolve_streams(rc_reader *reader, const rc_stream_uses *uses, rc_stream_list own,
                        rc_stream_list common, rc_item_spec *item);

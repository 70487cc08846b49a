/* What a stream or a clock reads: an array's chosen fields and columns, or its decoded frames. */
#pragma once

#include "daemon/codecs/codec.h"
#include "daemon/dataset/streams/cells.h"

typedef struct rc_view {
    rc_array array;
    const rc_view_cell *cells; /* taken from each record; NULL takes the row as it is */
    int32_t cell_count;
    bool is_planar; /* its uint8 pixels are stored channel by channel, and read with them last */
    const rc_codec *codec; /* NULL unless its rows are encoded frames */
    rc_row_type row;       /* as it is read */
} rc_view;

/* Refuses, by name, whatever it could not read exactly. `source` outlives the view. */
bool rc_view_open(const rc_input *input, const rc_location *location, const rc_source_spec *source,
                  rc_view *view, rc_error *error);

/* The same for `view->array`, already open. `field` may be NULL. */
bool rc_view_choose(const rc_input *input, const char *field, const rc_source_spec *source,
                    rc_view *view, rc_error *error);

/* Fails if its rows are images beyond the limit. */
bool rc_view_check_pixels(const rc_view *view, rc_error *error);

bool rc_view_read(rc_store *store, const rc_view *view, rc_rows rows, void *out, rc_error *error);

/* Writes `count` rows of the view into rows of its array, and leaves their other bytes. */
void rc_view_put(const rc_view *view, const void *rows, int32_t count, void *array_rows);

/* A view of one number a row, whole and exactly, into `values`. */
bool rc_view_read_column(rc_store *store, const rc_view *view, long double *values,
                         rc_error *error);

/* The rows before the trailing ones that are all NaN. */
bool rc_view_count_rows(rc_store *store, const rc_view *view, int32_t *rows, rc_error *error);

static inline rc_packet rc_packet_at(const rc_blobs *packets, int32_t i) {
    return (rc_packet){packets->bytes + packets->offsets[i],
                       packets->offsets[i + 1] - packets->offsets[i]};
}

/* Sets `codec` and `row` if the array's rows are encoded frames. */
bool rc_view_find_codec(rc_store *store, rc_view *view, rc_error *error);

/* Without their padding. The caller frees `packets`, after a failure too. */
bool rc_view_read_packets(rc_store *store, const rc_view *view, rc_rows rows, rc_blobs *packets,
                          rc_error *error);

/* Puts file, dataset and row in front of the message. */
void rc_view_blame(const rc_view *view, int32_t row, rc_error *error);

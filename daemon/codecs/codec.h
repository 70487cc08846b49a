/* The table of frame codecs. A container gives packets, and a codec makes frames of them.
 *
 * Any thread may call a codec. It fails with RC_ERROR_DATA and a message that names no location, so
 * the caller puts file, dataset and row in front. */
#pragma once

#include "daemon/containers/row.h"
#include "kernels/image/shape.h"
#include "proto/error.h"

/* The bytes of one encoded frame. Padding may follow them. */
typedef struct rc_packet {
    const uint8_t *bytes;
    size_t size;
} rc_packet;

typedef struct rc_frame_type {
    rc_frame_shape shape;
    rc_dtype dtype;
} rc_frame_type;

typedef struct rc_codec {
    const char *name; /* in messages: "JPEG" */
    const char *id;   /* in reports for programs: "jpeg" */
    /* Whether batches use the back end's decoder, which takes JPEGs only. Their packets are then
     * cached as well. Other codecs' frames are decoded as they are read, and cached like any row.
     */
    bool uses_backend;

    /* Whether the packet starts as this codec's do. It has at least RC_SHORTEST_PACKET bytes. */
    bool (*sniff)(rc_packet packet);
    /* Reads the header only. */
    bool (*measure)(rc_packet packet, rc_frame_type *type, rc_error *error);
    /* Cuts the padding off. Fails if the packet ends too soon. */
    bool (*trim)(rc_packet *packet, rc_error *error);
    /* `type` is the one that `measure` gave. Fails on any damage that it can see. */
    bool (*decode)(rc_packet packet, rc_frame_type type, void *pixels, rc_error *error);
} rc_codec;

/* No picture is shorter, so shorter rows are never looked into. */
enum { RC_SHORTEST_PACKET = 26 };

/* The saved index holds these numbers. Number 0 is NULL, which stands for rows stored as they are.
 */
extern const rc_codec *const rc_codecs[];
extern const int rc_codec_count;
int rc_codec_number(const rc_codec *codec);

static inline bool rc_codec_uses_backend(const rc_codec *codec) {
    return codec && codec->uses_backend;
}

/* Of rows of [height, width, channels]. */
static inline rc_frame_type rc_frame_type_of(const rc_row_type *row) {
    return (rc_frame_type){{(int32_t)row->shape[0], (int32_t)row->shape[1], (int32_t)row->shape[2]},
                           row->dtype};
}

/* Fails if the frame is of another type than its stream's rows. */
bool rc_codec_decode(const rc_codec *codec, rc_packet packet, const rc_row_type *row, void *pixels,
                     rc_error *error);

/* The work lies in kernels/image, since the GPU's decoder shares it. */
#include "kernels/image/jpeg.h"
#include "daemon/codecs/codec.h"
#include "kernels/image/markers.h"

enum { SHORTEST_JPEG = 100 };

static bool sniff(rc_packet packet) {
    return packet.size >= SHORTEST_JPEG && rc_jpeg_starts(packet.bytes, packet.size);
}

static bool measure(rc_packet packet, rc_frame_type *type, rc_error *error) {
    type->dtype = RC_UINT8;
    return rc_jpeg_measure(packet.bytes, packet.size, &type->shape, error);
}

static bool trim(rc_packet *packet, rc_error *error) {
    return rc_jpeg_length(packet->bytes, packet->size, &packet->size, error);
}

static bool decode(rc_packet packet, rc_frame_type type, void *pixels, rc_error *error) {
    return rc_jpeg_decode(packet.bytes, packet.size, type.shape, pixels, error);
}

const rc_codec rc_jpeg_codec = {"JPEG", "jpeg", true, sniff, measure, trim, decode};

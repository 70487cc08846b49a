#include "kernels/image/jpeg.h"

#include <string.h>
#include <turbojpeg.h>

enum {
    MARKER_TEM = 0x01,
    MARKER_SOF0 = 0xC0,
    MARKER_DHT = 0xC4,
    MARKER_JPG = 0xC8,
    MARKER_DAC = 0xCC,
    MARKER_SOF15 = 0xCF,
    MARKER_RST0 = 0xD0,
    MARKER_RST7 = 0xD7,
    MARKER_SOI = 0xD8,
    MARKER_EOI = 0xD9,
    MARKER_SOS = 0xDA,
    MARKER_PREFIX = 0xFF
};

/* A place among a JPEG's segments. */
typedef struct walk {
    const uint8_t *at, *end;
    uint8_t marker; /* of the segment just passed */
    const uint8_t *payload;
    size_t payload_size;
} walk;

bool rc_jpeg_starts(const void *bytes, size_t size) {
    static const uint8_t start[] = {MARKER_PREFIX, MARKER_SOI, MARKER_PREFIX};
    return size >= sizeof start && memcmp(bytes, start, sizeof start) == 0;
}

static bool walk_start(walk *self, const void *bytes, size_t size, rc_error *error) {
    if (!rc_jpeg_starts(bytes, size))
        return rc_fail(error, RC_ERROR_DATA, "the bytes do not start as a JPEG does");
    const uint8_t *first = bytes;
    *self = (walk){.at = first + 2, .end = first + size, .marker = MARKER_SOI};
    return true;
}

/* A scan's data holds 0xFF too: before a zero, before a restart marker, or as filling. */
static bool begins_segment(uint8_t code) {
    return code > MARKER_TEM && code != MARKER_PREFIX && (code < MARKER_RST0 || code > MARKER_RST7);
}

static bool fail_cut(rc_error *error) {
    return rc_fail(error, RC_ERROR_DATA, "the JPEG is cut short");
}

static bool walk_on(walk *self, rc_error *error) {
    do {
        const uint8_t *prefix = memchr(self->at, MARKER_PREFIX, (size_t)(self->end - self->at));
        if (!prefix || prefix + 1 == self->end)
            return fail_cut(error);
        self->at = prefix + 1;
    } while (!begins_segment(*self->at));
    self->marker = *self->at++;
    if (self->marker == MARKER_EOI)
        return true;
    if (self->marker == MARKER_SOI)
        return rc_fail(error, RC_ERROR_DATA, "the JPEG is corrupt: another starts inside it");
    if (self->end - self->at < 2)
        return fail_cut(error);
    ptrdiff_t length = self->at[0] << 8 | self->at[1];
    if (length < 2 || length > self->end - self->at)
        return fail_cut(error);
    self->payload = self->at + 2;
    self->payload_size = (size_t)length - 2;
    self->at += length;
    return true;
}

bool rc_jpeg_length(const void *bytes, size_t size, size_t *length, rc_error *error) {
    walk segments;
    if (!walk_start(&segments, bytes, size, error))
        return false;
    while (segments.marker != MARKER_EOI)
        if (!walk_on(&segments, error))
            return false;
    *length = (size_t)(segments.at - (const uint8_t *)bytes);
    return true;
}

static bool is_frame_header(uint8_t marker) {
    return marker >= MARKER_SOF0 && marker <= MARKER_SOF15 && marker != MARKER_DHT &&
           marker != MARKER_JPG && marker != MARKER_DAC;
}

bool rc_jpeg_measure(const void *bytes, size_t size, rc_frame_shape *shape, rc_error *error) {
    walk segments;
    if (!walk_start(&segments, bytes, size, error))
        return false;
    do {
        if (!walk_on(&segments, error))
            return false;
        if (segments.marker == MARKER_SOS || segments.marker == MARKER_EOI)
            return rc_fail(error, RC_ERROR_DATA, "the JPEG is corrupt: it has no frame header");
    } while (!is_frame_header(segments.marker));
    if (segments.payload_size < 6)
        return fail_cut(error);
    const uint8_t *header = segments.payload;
    *shape = (rc_frame_shape){header[1] << 8 | header[2], header[3] << 8 | header[4], header[5]};
    if (shape->height == 0 || shape->width == 0)
        return rc_fail(error, RC_ERROR_DATA, "the JPEG's header gives no size");
    if (header[0] != 8 || (shape->channels != 1 && shape->channels != 3))
        return rc_fail(error, RC_ERROR_DATA,
                       "the JPEG has %d channels of %d bits; only 1 or 3 of 8 bits can be read",
                       shape->channels, header[0]);
    return true;
}

static bool has_shape(const void *bytes, size_t size, rc_frame_shape shape, rc_error *error) {
    rc_frame_shape own;
    if (!rc_jpeg_measure(bytes, size, &own, error))
        return false;
    if (own.height != shape.height || own.width != shape.width || own.channels != shape.channels)
        return rc_fail(error, RC_ERROR_DATA,
                       "the JPEG has shape [%d, %d, %d], but its stream has [%d, %d, %d]",
                       own.height, own.width, own.channels, shape.height, shape.width,
                       shape.channels);
    return true;
}

bool rc_jpeg_decode(const void *bytes, size_t size, rc_frame_shape shape, uint8_t *pixels,
                    rc_error *error) {
    if (!has_shape(bytes, size, shape, error))
        return false;
    tjhandle decoder = tjInitDecompress();
    if (!decoder)
        return rc_fail_memory(error);
    bool ok = tjDecompress2(decoder, bytes, size, pixels, shape.width, 0, shape.height,
                            shape.channels == 1 ? TJPF_GRAY : TJPF_RGB,
                            TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS) == 0;
    if (!ok)
        rc_error_set(error, RC_ERROR_DATA, "the JPEG cannot be decoded (%s)",
                     tjGetErrorStr2(decoder));
    tjDestroy(decoder);
    return ok;
}

#include "kernels/image/markers.h"

#include <string.h>

bool rc_jpeg_starts(const void *bytes, size_t size) {
    static const uint8_t start[] = {RC_MARKER_PREFIX, RC_MARKER_SOI, RC_MARKER_PREFIX};
    return size >= sizeof start && memcmp(bytes, start, sizeof start) == 0;
}

bool rc_walk_start(rc_walk *self, const void *bytes, size_t size, rc_error *error) {
    if (!rc_jpeg_starts(bytes, size))
        return rc_fail(error, RC_ERROR_DATA, "the bytes do not start as a JPEG does");
    const uint8_t *first = bytes;
    *self = (rc_walk){.at = first + 2, .end = first + size, .marker = RC_MARKER_SOI};
    return true;
}

/* A scan's data holds 0xFF too: before a zero, before a restart marker, or as filling. */
static bool begins_segment(uint8_t code) {
    return code > RC_MARKER_TEM && code != RC_MARKER_PREFIX &&
           (code < RC_MARKER_RST0 || code > RC_MARKER_RST7);
}

static bool fail_cut(rc_error *error) {
    return rc_fail(error, RC_ERROR_DATA, "the JPEG is cut short");
}

bool rc_walk_on(rc_walk *self, rc_error *error) {
    do {
        const uint8_t *prefix = memchr(self->at, RC_MARKER_PREFIX, (size_t)(self->end - self->at));
        if (!prefix || prefix + 1 == self->end)
            return fail_cut(error);
        self->at = prefix + 1;
    } while (!begins_segment(*self->at));
    self->marker = *self->at++;
    if (self->marker == RC_MARKER_EOI)
        return true;
    if (self->marker == RC_MARKER_SOI)
        return rc_fail(error, RC_ERROR_DATA, "the JPEG is corrupt: another starts inside it");
    if (self->end - self->at < 2)
        return fail_cut(error);
    ptrdiff_t length = rc_two_bytes(self->at);
    if (length < 2 || length > self->end - self->at)
        return fail_cut(error);
    self->payload = self->at + 2;
    self->payload_size = (size_t)length - 2;
    self->at += length;
    return true;
}

/* A walk over a JPEG's segments. */
#pragma once

#include "proto/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    RC_MARKER_TEM = 0x01,
    RC_MARKER_SOF0 = 0xC0,
    RC_MARKER_SOF2 = 0xC2,
    RC_MARKER_DHT = 0xC4,
    RC_MARKER_JPG = 0xC8,
    RC_MARKER_SOF10 = 0xCA,
    RC_MARKER_DAC = 0xCC,
    RC_MARKER_SOF15 = 0xCF,
    RC_MARKER_RST0 = 0xD0,
    RC_MARKER_RST7 = 0xD7,
    RC_MARKER_SOI = 0xD8,
    RC_MARKER_EOI = 0xD9,
    RC_MARKER_SOS = 0xDA,
    RC_MARKER_DQT = 0xDB,
    RC_MARKER_DRI = 0xDD,
    RC_MARKER_PREFIX = 0xFF
};

typedef struct rc_walk {
    const uint8_t *at, *end;
    uint8_t marker; /* of the segment just passed */
    const uint8_t *payload;
    size_t payload_size;
} rc_walk;

/* Looks at the first three bytes only. */
bool rc_jpeg_starts(const void *bytes, size_t size);

bool rc_walk_start(rc_walk *self, const void *bytes, size_t size, rc_error *error);

/* Passes the next segment, and any scan data before it. */
bool rc_walk_on(rc_walk *self, rc_error *error);

static inline int32_t rc_two_bytes(const uint8_t *bytes) {
    return bytes[0] << 8 | bytes[1];
}

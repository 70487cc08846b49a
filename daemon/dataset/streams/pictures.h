/* Tells encoded pictures from raw bytes, by their first 26 bytes. */
#ifndef RC_DATASET_PICTURES_H
#define RC_DATASET_PICTURES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As "a PNG". NULL for a JPEG, and for what has no signature that chance would not give. */
const char *rc_picture_format(const uint8_t *bytes, size_t size);

/* A bare codestream has only these two bytes to go by. */
static inline bool rc_starts_as_jpeg_xl(const uint8_t *bytes) {
    return bytes[0] == 0xff && bytes[1] == 0x0a;
}

#endif

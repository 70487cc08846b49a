/* Values to bytes and back. One function can describe a format for both ways: each call writes the
 * value that it is shown, or reads into it. Private to this module. */
#pragma once

#include "daemon/base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it writes, and the caller frees `out`. After a failure it reads each number as the least
 * allowed, and each array as NULL. */
typedef struct rc_packer {
    rc_arena *arena; /* set for reading, with `in` and `size` */
    const uint8_t *in;
    uint8_t *out;
    size_t at, size;
    bool failed;
} rc_packer;

/* Fails the packer unless `holds`. Returns whether it is still sound. */
static inline bool rc_pack_require(rc_packer *p, bool holds) {
    p->failed |= !holds;
    return !p->failed;
}

/* Returns `value`, or what was read in its place. One outside the bounds is a failure. */
int64_t rc_pack_number(rc_packer *p, int64_t value, int64_t least, int64_t most);
#define RC_PACK(p, field, least, most)                                                             \
    ((field) = (__typeof__(field))rc_pack_number(p, (int64_t)(field), least, most))

/* As the host has them in memory. */
void rc_pack_bytes(rc_packer *p, void *bytes, size_t size);

/* Each returns what it was given, or what it has read. NULL stays NULL. */
const void *rc_pack_array(rc_packer *p, const void *items, size_t count, size_t item_size);
const char *rc_pack_text(rc_packer *p, const char *text);

/* When reading, zeroed room for items that are packed next, each in `least_bytes` or more. */
void *rc_pack_room(rc_packer *p, void *items, size_t count, size_t item_size, size_t least_bytes);

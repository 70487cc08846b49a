#include "daemon/base/packer.h"

#include <stdlib.h>
#include <string.h>

static bool reserve(rc_packer *p, size_t size) {
    if (p->failed || size <= p->size - p->at)
        return !p->failed;
    uint8_t *larger = p->arena ? NULL : realloc(p->out, 2 * (p->at + size));
    if (larger) {
        p->out = larger;
        p->size = 2 * (p->at + size);
    }
    return rc_pack_require(p, larger != NULL);
}

void rc_pack_bytes(rc_packer *p, void *bytes, size_t size) {
    if (size == 0 || !reserve(p, size))
        return;
    if (p->arena)
        memcpy(bytes, p->in + p->at, size);
    else
        memcpy(p->out + p->at, bytes, size);
    p->at += size;
}

/* The distance from the least, seven bits to a byte. The eighth says that more follow. */
int64_t rc_pack_number(rc_packer *p, int64_t value, int64_t least, int64_t most) {
    if (!p->arena) {
        uint64_t rest = (uint64_t)value - (uint64_t)least;
        for (bool more = rc_pack_require(p, value >= least && value <= most); more && reserve(p, 1);
             rest >>= 7) {
            more = rest > 127;
            p->out[p->at++] = (uint8_t)((rest & 127) | (more ? 128 : 0));
        }
        return value;
    }
    uint64_t distance = 0;
    for (int shift = 0; rc_pack_require(p, shift < 64 && p->at < p->size); shift += 7) {
        distance |= (uint64_t)(p->in[p->at] & 127) << shift;
        if (p->in[p->at++] < 128)
            break;
    }
    return rc_pack_require(p, least <= most && distance <= (uint64_t)most - (uint64_t)least)
               ? (int64_t)((uint64_t)least + distance)
               : least;
}

void *rc_pack_room(rc_packer *p, void *items, size_t count, size_t item_size, size_t least_bytes) {
    if (!p->arena)
        return items;
    items = rc_pack_require(p, count <= (p->size - p->at) / least_bytes)
                ? rc_arena_array(p->arena, count, item_size)
                : NULL;
    rc_pack_require(p, items != NULL);
    return items;
}

const void *rc_pack_array(rc_packer *p, const void *items, size_t count, size_t item_size) {
    if (!rc_pack_number(p, items != NULL, 0, 1))
        return NULL;
    void *own = rc_pack_room(p, (void *)items, count, item_size, item_size);
    if (own)
        rc_pack_bytes(p, own, count * item_size);
    return own;
}

const char *rc_pack_text(rc_packer *p, const char *text) {
    int64_t length = rc_pack_number(p, text ? (int64_t)strlen(text) : -1, -1, INT32_MAX);
    char *own = length < 0 ? NULL : rc_pack_room(p, (char *)text, (size_t)length + 1, 1, 1);
    if (!own)
        return NULL;
    rc_pack_bytes(p, own, (size_t)length + 1);
    return rc_pack_require(p, own[length] == '\0') || !p->arena ? own : NULL;
}

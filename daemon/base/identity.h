/* A hash that is wide enough to stand for what it was made from. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct rc_identity {
    uint64_t low, high;
} rc_identity;

/* Starting from zeros, hashes one thing after another. `data` may be NULL. */
void rc_identity_add(rc_identity *identity, const void *data, size_t size);

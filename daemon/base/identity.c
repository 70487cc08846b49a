#include "daemon/base/identity.h"

#include <xxhash.h>

void rc_identity_add(rc_identity *identity, const void *data, size_t size) {
    XXH128_hash_t part = XXH3_128bits(data, data ? size : 0);
    uint64_t both[] = {identity->low, identity->high, part.low64, part.high64};
    XXH128_hash_t whole = XXH3_128bits(both, sizeof both);
    *identity = (rc_identity){whole.low64, whole.high64};
}

/* Environment variables. */
#ifndef RC_PROTO_ENVIRONMENT_H
#define RC_PROTO_ENVIRONMENT_H

#include <stdlib.h>

/* An empty variable counts as unset. */
static inline const char *rc_getenv(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

#endif

/* Environment variables. */
#pragma once

#include <stdlib.h>

/* An empty variable counts as unset. */
static inline const char *rc_getenv(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

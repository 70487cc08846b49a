#include "daemon/engine/health.h"

#include <stdatomic.h>
#include <stdlib.h>

struct rc_health {
    rc_backend *device;
    unsigned long long fatal_gather; /* 0 for none */
    atomic_ullong gathers;
};

bool rc_health_open(rc_backend *device, rc_health **health, rc_error *error) {
    if (!(*health = calloc(1, sizeof **health)))
        return rc_fail_memory(error);
    const char *asked = getenv("RC_DEVICE_FAULT");
    (*health)->device = device;
    (*health)->fatal_gather = asked ? strtoull(asked, NULL, 10) : 0;
    return true;
}

void rc_health_close(rc_health *health) {
    free(health);
}

static bool is_rehearsing(const rc_health *health) {
    return health->fatal_gather && health->gathers >= health->fatal_gather;
}

bool rc_health_check(const rc_health *health, rc_error *error) {
    if (is_rehearsing(health) && !health->device->is_gpu)
        return rc_fail(error, RC_ERROR_DEVICE, "RC_DEVICE_FAULT has asked for a fault");
    return health->device->ops->check(health->device, error);
}

bool rc_health_rehearse(rc_health *health, rc_plan *plan, rc_error *error) {
    health->gathers++;
    if (!is_rehearsing(health))
        return true;
    plan->samples = NULL;
    return health->device->is_gpu || rc_health_check(health, error);
}

/* Whether the device still works. After a fault in a kernel, CUDA refuses all further work until
 * the process has ended. RC_DEVICE_FAULT=N rehearses that, at the Nth gather. */
#ifndef RC_ENGINE_HEALTH_H
#define RC_ENGINE_HEALTH_H

#include "kernels/backend.h"

typedef struct rc_health rc_health;

bool rc_health_open(rc_backend *device, rc_health **health, rc_error *error);
void rc_health_close(rc_health *health);

/* Fails if the device has failed for good. It may wait for all work there. */
bool rc_health_check(const rc_health *health, rc_error *error);

/* Comes before each gather. When a rehearsal is due, it gives a GPU a plan that faults there, and
 * on the CPU it fails. */
bool rc_health_rehearse(rc_health *health, rc_plan *plan, rc_error *error);

#endif

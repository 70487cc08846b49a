/* `--kernel auto`: the choice of a gather kernel by timing both on a real plan. */
#pragma once

#include "kernels/backend.h"

/* Runs the plan several times, which is harmless since both kernels write the same bytes. */
bool rc_choose_kernel(const rc_backend *device, rc_queue *queue, const rc_gatherer *gatherer,
                      rc_plan plan, const char *label, rc_kernel *choice, rc_error *error);

#include "daemon/engine/tuner.h"

#include "daemon/base/log.h"

#include <math.h>

/* Enough samples to fill a GPU, and few enough not to delay the first batch on a CPU. */
enum { ROUNDS = 3, MOST_SAMPLES = 2048 };

/* The choice lasts for a whole training, so a lead that noise could explain does not count. */
static const double clear_ratio = 0.8, clear_seconds = 20e-6;

bool rc_choose_kernel(const rc_backend *device, rc_queue *queue, const rc_gatherer *gatherer,
                      rc_plan plan, const char *label, rc_kernel *choice, rc_error *error) {
    double best[] = {[RC_KERNEL_OPTIMIZED] = INFINITY, [RC_KERNEL_BASELINE] = INFINITY};
    plan.sample_count = plan.sample_count < MOST_SAMPLES ? plan.sample_count : MOST_SAMPLES;
    for (int round = 0; round < ROUNDS; round++) {
        for (rc_kernel kernel = RC_KERNEL_OPTIMIZED; kernel <= RC_KERNEL_BASELINE; kernel++) {
            double seconds;
            if (!device->ops->gather(queue, gatherer, plan, kernel, error) ||
                !device->ops->wait(queue, &seconds, error))
                return false;
            best[kernel] = fmin(best[kernel], seconds);
        }
    }
    double optimized = best[RC_KERNEL_OPTIMIZED], baseline = best[RC_KERNEL_BASELINE];
    bool baseline_wins = baseline < clear_ratio * optimized && baseline < optimized - clear_seconds;
    *choice = baseline_wins ? RC_KERNEL_BASELINE : RC_KERNEL_OPTIMIZED;
    rc_log("%s: chose the %s kernel; %d samples took %.1f us optimized, %.1f us baseline", label,
           rc_kernel_name(*choice), plan.sample_count, optimized * 1e6, baseline * 1e6);
    return true;
}

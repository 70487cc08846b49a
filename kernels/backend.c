#include "kernels/backend.h"

#include <string.h>

static const char *const kernel_names[] = {
    [RC_KERNEL_AUTO] = "auto",
    [RC_KERNEL_OPTIMIZED] = "optimized",
    [RC_KERNEL_BASELINE] = "baseline",
};

const char *rc_kernel_name(rc_kernel kernel) {
    return kernel_names[kernel];
}

bool rc_kernel_parse(const char *name, rc_kernel *kernel) {
    for (size_t i = 0; i < sizeof kernel_names / sizeof *kernel_names; i++) {
        if (strcmp(name, kernel_names[i]) == 0) {
            *kernel = (rc_kernel)i;
            return true;
        }
    }
    return false;
}

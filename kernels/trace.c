#include "kernels/trace.h"

#if __has_include(<nvtx3/nvToolsExt.h>)

#include <nvtx3/nvToolsExt.h>

void rc_trace_begin(const char *name) {
    nvtxRangePushA(name);
}

void rc_trace_end(void) {
    nvtxRangePop();
}

#else

void rc_trace_begin(const char *name) {
    (void)name;
}

void rc_trace_end(void) {
}

#endif

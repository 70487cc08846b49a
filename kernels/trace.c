#include "kernels/trace.h"

#if __has_include(<nvtx3/nvToolsExt.h>)

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

/* NVTX starts itself on its first call, but rewrites pointers that other threads may be reading. */
static void start(void) {
    nvtxInitialize(NULL);
}

void rc_trace_begin(const char *name) {
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start);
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

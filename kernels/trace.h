/* Named ranges of the calling thread's time, for Nsight. Without CUDA they do nothing. */
#ifndef RC_KERNELS_TRACE_H
#define RC_KERNELS_TRACE_H

void rc_trace_begin(const char *name);
void rc_trace_end(void);

#endif

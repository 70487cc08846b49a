/* Named ranges of the calling thread's time, for Nsight. Without CUDA they do nothing. */
#pragma once

void rc_trace_begin(const char *name);
void rc_trace_end(void);

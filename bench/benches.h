/* Each checks its kernels against the CPU back end, times them, and prints a Markdown table. */
#ifndef RC_BENCH_BENCHES_H
#define RC_BENCH_BENCHES_H

#include "bench/rig.h"

void bench_gather(rig *bench);
void bench_images(rig *bench);

#endif

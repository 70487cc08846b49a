/* Each checks its kernels against the CPU back end, times them, and prints a Markdown table. */
#pragma once

#include "bench/rig.h"

void bench_gather(rig *bench);
void bench_images(rig *bench);

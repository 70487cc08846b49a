/* The CPU's inner loop, once for each instruction set. All give the same bits. */
#pragma once

#include "kernels/blend.h"

void rc_row_write_portable(const rc_blend *blend, int64_t count, void *out);

/* NULL unless this processor has AVX2 and F16C. */
rc_row_writer *rc_row_writer_avx2(void);

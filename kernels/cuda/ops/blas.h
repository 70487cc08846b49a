/* cuBLASLt, which is loaded when linear first wants it. Any thread may call at any time. */
#pragma once

#include "kernels/cuda/ops/call.h"

rc_blas *rc_blas_open(void); /* NULL when memory has run out */
void rc_blas_close(rc_blas *blas);

/* The product with its bias, summed in float32 and never in TF32. Returns false if the library is
 * absent or refuses the job. It leaves the activation out: the library has no SiLU, only the tanh
 * form of GELU, and a ReLU that in some of its kernels turns NaN into zero. */
bool rc_blas_linear(const rc_cuda_op *call);

/* Takes the Hopper kernels' place in a build that is not for sm_90, or whose toolkit is too old. */
#include "kernels/cuda/ops/call.h"

bool rc_cuda_linear_hopper(const rc_cuda_op *call, cudaError_t *status) {
    (void)call, (void)status;
    return false;
}

bool rc_cuda_attention_hopper(const rc_cuda_op *call, cudaError_t *status) {
    (void)call, (void)status;
    return false;
}

/* Copies to shared memory that run behind the threads that start them. */
#pragma once

#include "kernels/cuda/ops/common.cuh"

/* Fills 16 aligned bytes: the first `bytes` from global memory, and the rest with zeros. */
RC_DEVICE void fetch_piece(char *to, const char *from, int bytes = 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                 "l"(from), "r"(bytes)
                 : "memory");
}

/* For what other blocks will want too. */
RC_DEVICE void fetch_piece_by_l1(char *to, const char *from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from)
                 : "memory");
}

RC_DEVICE void end_fetch_group() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Also a barrier for the block. The `Pending` latest groups may still be on their way. */
template <int Pending> RC_DEVICE void await_fetches() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
    __syncthreads();
}

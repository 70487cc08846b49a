/* The little that the client needs of CUDA, through a driver that is loaded at run time. It works
 * in the device's primary context, which the CUDA runtime and the frameworks also use. */
#pragma once

#include "client/c/copy_kernel.h"
#include "proto/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct rc_cuda rc_cuda;
typedef struct rc_cuda_ring rc_cuda_ring;

/* Creates no context yet. */
bool rc_cuda_open(int ordinal, rc_cuda **gpu, rc_error *error);
const uint8_t *rc_cuda_uuid(const rc_cuda *gpu);

/* Close its rings first. A forked child, where CUDA does not work, passes `inherited`. */
void rc_cuda_close(rc_cuda *gpu, bool inherited);

/* Queues up to RC_COPIES_A_LAUNCH copies within the GPU. */
bool rc_cuda_copy(rc_cuda *gpu, const rc_tensor_copy *copies, uint32_t count, void *stream,
                  rc_error *error);

/* Maps the daemon's ring from `fd`, or with -1 allocates one. Each slot gets a fence. Close `*ring`
 * after a failure too. */
bool rc_cuda_ring_open(rc_cuda *gpu, int fd, size_t bytes, uint32_t slots, rc_cuda_ring **ring,
                       char **memory, rc_error *error);

/* Waits for the fences, and with `drain` for the whole device. Accepts NULL. */
void rc_cuda_ring_close(rc_cuda_ring *ring, bool drain, bool inherited);

/* Returns when the bytes have arrived. */
bool rc_cuda_upload(rc_cuda_ring *ring, void *to, const void *from, size_t bytes, rc_error *error);

/* A slot's fence is passed once the work that is now in `stream` has ended. */
bool rc_cuda_set_fence(rc_cuda_ring *ring, uint32_t slot, void *stream, rc_error *error);
bool rc_cuda_check_fence(rc_cuda_ring *ring, uint32_t slot, bool *passed, rc_error *error);

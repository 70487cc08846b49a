/* Marks the inline functions that the C compiler and nvcc both compile. Both are told not to
 * contract a multiply and an add, so these functions give the same bits on host and device. */
#pragma once

#ifdef __CUDACC__
#define RC_SHARED static __host__ __device__ __forceinline__
#define RC_SHARED_ONCE static inline __host__ __device__ __noinline__ /* keeps kernels short */
#define RC_SHARED_APART RC_SHARED_ONCE
#else
#define RC_SHARED static inline __attribute__((always_inline, unused))
#define RC_SHARED_ONCE RC_SHARED
#define RC_SHARED_APART static __attribute__((noinline, unused)) /* the host's loops too */
#endif

/* Hopper's barrier in shared memory, which counts bytes as well as threads. */
#pragma once

#include "kernels/cuda/ops/common.cuh"

/* A phase ends when its arrivals and all the bytes that it expects have come. */
struct Barrier {
    uint64_t state;

    RC_DEVICE void init(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals)
                     : "memory");
    }

    static RC_DEVICE void publish_inits() {
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }

    RC_DEVICE void arrive_expecting(int bytes) {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }

    /* At this barrier's twin in a block of the cluster. */
    RC_DEVICE void arrive_in(int block) {
        asm volatile("{.reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
                     "mbarrier.arrive.shared::cluster.b64 _, [twin];}" ::"r"(shared_address(this)),
                     "r"(block)
                     : "memory");
    }

    /* Writes to the twin of `place` in a block of the cluster, and tells this barrier's twin. */
    RC_DEVICE void send(int block, float *place, float value) {
        asm volatile("{.reg .b32 to, twin; mapa.shared::cluster.u32 to, %0, %2;"
                     "mapa.shared::cluster.u32 twin, %1, %2;"
                     "st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [to], %3, [twin];}"
                     :
                     : "r"(shared_address(place)), "r"(shared_address(this)), "r"(block), "f"(value)
                     : "memory");
    }

    /* For the end of the latest phase of this parity. A new barrier has an odd one behind it. */
    RC_DEVICE void wait(int parity) {
        asm volatile("{.reg .pred ended; AGAIN:"
                     "mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
                     "@!ended bra AGAIN;}" ::"r"(shared_address(this)),
                     "r"(parity)
                     : "memory");
    }
};

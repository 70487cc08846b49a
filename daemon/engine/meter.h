/* Where one feed's time goes, and what it moves. The feed's thread writes it. Any other may read it
 * at any time, and never waits for that one. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* What the feed's thread does or waits for. Filling the cache is reading and uploading too. */
typedef enum rc_phase {
    RC_PHASE_IDLE,
    RC_PHASE_INDEX,
    RC_PHASE_STATISTICS,
    RC_PHASE_PLAN,
    RC_PHASE_READ, /* with the inflating of chunks */
    RC_PHASE_DECODE,
    RC_PHASE_UPLOAD,
    RC_PHASE_KERNELS,
    RC_PHASE_COUNT
} rc_phase;

typedef enum rc_count {
    RC_COUNT_SAMPLES,
    RC_COUNT_CACHED_ROWS, /* one for each step of each stream in a sample: those from a cache ... */
    RC_COUNT_STAGED_ROWS, /* ... and those from the files */
    RC_COUNT_READ_BYTES,  /* of rows from the files, as inflated */
    RC_COUNT_UPLOADED_BYTES,
    RC_COUNT_BATCH_BYTES, /* that the kernels have written to slots */
    RC_COUNT_KERNEL_NS,   /* by the device's own clock */
    RC_COUNT_COUNT
} rc_count;

/* Starts out zeroed. */
typedef struct rc_meter {
    _Atomic(rc_phase) phase;
    atomic_llong clocks[RC_PHASE_COUNT];
    atomic_ullong counts[RC_COUNT_COUNT];
} rc_meter;

typedef struct rc_meter_reading {
    rc_phase phase;
    double seconds[RC_PHASE_COUNT]; /* up to this moment; idle time is not kept */
    uint64_t counts[RC_COUNT_COUNT];
} rc_meter_reading;

rc_meter_reading rc_meter_read(const rc_meter *meter);
const char *rc_phase_name(rc_phase phase); /* "idle", "index" and so on */

/* Returns the phase that it leaves. A phase is also a range for NVIDIA's profilers. */
rc_phase rc_meter_enter(rc_meter *meter, rc_phase phase);

static inline void rc_meter_add(rc_meter *meter, rc_count count, uint64_t amount) {
    atomic_fetch_add_explicit(&meter->counts[count], amount, memory_order_relaxed);
}

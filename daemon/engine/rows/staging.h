/* The way from the host to the device: one buffer on each side, laid out alike. On the CPU they are
 * the same buffer. It carries plans, rows that are not resident, and rows on their way to be. */
#pragma once

#include "daemon/dataset/index/index.h"
#include "daemon/dataset/streams/reads.h"
#include "daemon/engine/buffer.h"

enum { RC_STAGING_ALIGNMENT = 16 };

typedef struct rc_staging {
    rc_engine *engine;
    rc_queue *queue;
    bool owns_queue;
    rc_buffer on_device, on_host;
    char *host;
    size_t bytes;
    size_t front, back; /* what lies between them is free */
    size_t sent;        /* the back from here on is in the queue already */
    size_t uploading;   /* bytes that were queued since the last wait */
    bool is_cold;       /* rc_transfer_run's */
    rc_read *reads;
    size_t read_count, read_capacity;
    rc_copy *copies; /* from the host's cache, past the host buffer */
    size_t copy_count, copy_capacity;
} rc_staging;

/* Close it after a failure too. */
bool rc_staging_open(rc_staging *staging, rc_engine *engine, size_t bytes, rc_error *error);
/* The same, with the caller's queue in place of its own, unless that is NULL. */
bool rc_staging_open_in(rc_staging *staging, rc_engine *engine, rc_queue *queue, size_t bytes,
                        rc_error *error);
void rc_staging_close(rc_staging *staging);

void rc_staging_reset(rc_staging *staging);

static inline size_t rc_staging_align(size_t bytes) {
    return (bytes + RC_STAGING_ALIGNMENT - 1) & ~(size_t)(RC_STAGING_ALIGNMENT - 1);
}

static inline size_t rc_staging_room(const rc_staging *staging) {
    return staging->back - staging->front;
}

/* The caller has checked the room. The front is one array; what comes off the back is aligned. */
static inline void *rc_staging_take_front(rc_staging *staging, size_t bytes) {
    staging->front += bytes;
    return staging->host + staging->front - bytes;
}

static inline void *rc_staging_take_back(rc_staging *staging, size_t bytes) {
    staging->back -= rc_staging_align(bytes);
    return staging->host + staging->back;
}

static inline void *rc_staging_on_device(const rc_staging *staging, const void *host) {
    return (char *)staging->on_device.memory.base + ((const char *)host - staging->host);
}

/* Notes a read into the host buffer, for one of the next calls to do on the engine's threads. */
bool rc_staging_add_read(rc_staging *staging, rc_read read, rc_error *error);

/* Notes rows for the device, and tells where they will be there. The caller has checked the room.
 * `held` is as in rc_read, and pinned. Wide rows then go straight to the device's front, which must
 * not be uploaded that far. All others are read into the back. */
bool rc_staging_add_rows(rc_staging *staging, const rc_stream *stream, rc_rows rows,
                         const char *held, const void **on_device, rc_error *error);

/* For those rows. All that the back holds now is uploaded as they come, so it must be final. */
bool rc_staging_read(rc_staging *staging, rc_error *error);
/* For reads into the front, which is uploaded to `to`. */
bool rc_staging_send(rc_staging *staging, void *to, rc_error *error);

/* Queues the copy of what is left of both ends. */
bool rc_staging_upload(rc_staging *staging, rc_error *error);

/* Waits for the queue, and meters its kernels. */
bool rc_staging_wait(rc_staging *staging, rc_error *error);

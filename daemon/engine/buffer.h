/* Memory that is counted against its tier's budget for as long as it lives. */
#pragma once

#include "daemon/engine/engine.h"

typedef enum rc_buffer_kind {
    RC_BUFFER_PRIVATE, /* it takes no descriptor, and may get huge pages */
    RC_BUFFER_SHARED,  /* another process can map it */
    RC_BUFFER_COUNTED  /* no memory: it stands for what others allocate */
} rc_buffer_kind;

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_buffer {
    rc_shared_memory memory;
    rc_tier tier;
    rc_buffer_kind kind;
    rc_backend *pinned_by;
} rc_buffer;

/* On failure the buffer is zeroed. */
bool rc_buffer_open(rc_buffer *buffer, rc_tier tier, rc_buffer_kind kind, size_t bytes,
                    rc_error *error);

/* The same for whole pages of the host's, which `gpu` copies from and to at full speed. */
bool rc_buffer_open_pinned(rc_buffer *buffer, rc_tier host, rc_buffer_kind kind, rc_backend *gpu,
                           size_t bytes, rc_error *error);
void rc_buffer_close(rc_buffer *buffer);

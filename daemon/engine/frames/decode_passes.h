/* Carries a list of frames through the image kernel, in passes that each fit a staging buffer.
 *
 * Frames that are not on the device are sorted by their source first. So each source is read or
 * decoded once however often the list uses it, and however small the buffer is. */
#pragma once

#include "daemon/engine/rows/residency.h"
#include "daemon/engine/schema/image_outputs.h"

typedef struct rc_frame_use {
    rc_job_frame frame;
    int32_t variant;
    int32_t stream, episode, row; /* its source; `stream` is -1 if the frame needs none */
} rc_frame_use;

/* What the sources of an index's image outputs come to. */
typedef struct rc_frame_load {
    size_t largest_read, largest_decoded; /* frame from the files, and from the decoder; or 0 */
    size_t batch_bytes;                   /* the most that one batch can need, decoded */
} rc_frame_load;

enum { RC_PASS_BUFFERS = 2 };

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_decode_passes {
    rc_engine *engine;
    const rc_image_outputs *images;
    const rc_residency *residency;
    rc_decoder *decoder; /* the back end's; NULL if no stream's codec uses it */
    rc_buffer decoder_memory;
    /* On a GPU the host fills one while the device works on the other. The first has the caller's
     * queue, so that a burst of resident frames wakes the GPU only once. */
    rc_staging stagings[RC_PASS_BUFFERS];
    int staging_count;
    size_t table_bytes; /* of all variants */
    uint64_t decoded;   /* by the decoder so far, for batches */
} rc_decode_passes;

/* Close it after a failure too. */
bool rc_decode_passes_open(rc_decode_passes *self, rc_engine *engine, rc_queue *queue,
                           const rc_image_outputs *images, const rc_residency *residency,
                           rc_frame_load load, rc_error *error);
void rc_decode_passes_close(rc_decode_passes *self);

/* Reorders `uses`. What is not done on return is in the caller's queue, which the caller waits for
 * before the next call. It is inside both caches. */
bool rc_decode_passes_run(rc_decode_passes *self, rc_frame_use *uses, size_t count,
                          rc_error *error);

/* Decodes for the cache, between calls of the above and outside both caches. */
rc_frame_source rc_decode_passes_source(rc_decode_passes *self);

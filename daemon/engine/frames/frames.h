/* Makes the image outputs of a burst of batches. The host picks each frame by the gather's own rule
 * and draws its augmentation; the list then goes through the image kernel. */
#pragma once

#include "daemon/engine/frames/decode_passes.h"
#include "daemon/engine/rows/residency.h"

typedef struct rc_frame_sample {
    int32_t episode, anchor;
    char *slot;
    int32_t batch_index;
    uint64_t key;    /* of its augmentation */
    bool from_files; /* some of its other outputs */
} rc_frame_sample;

/* Starts out zeroed, and may be closed in that state. Without image outputs it does nothing. */
typedef struct rc_frames {
    rc_engine *engine;
    const rc_index *index;
    const rc_spec *spec;
    const rc_image_outputs *images;
    const rc_residency *residency;
    rc_frame_load load;
    size_t per_sample;
    rc_decode_passes passes;
    rc_frame_sample *samples; /* of the burst */
    rc_frame_use *uses;       /* `per_sample` for each */
    size_t sample_count, sample_capacity;
} rc_frames;

void rc_frames_open(rc_frames *self, rc_engine *engine, const rc_transform_plans *plans,
                    const rc_image_outputs *images, const rc_residency *residency,
                    uint32_t batch_size);
void rc_frames_close(rc_frames *self);

/* The second part of opening, which may be tried again when memory is short. */
bool rc_frames_open_buffers(rc_frames *self, rc_queue *queue, rc_error *error);
void rc_frames_close_buffers(rc_frames *self);

/* How many batches are worth making at once, of `most`. */
uint32_t rc_frames_burst(const rc_frames *self, uint32_t most);

/* All three are called inside both caches. */
void rc_frames_begin(rc_frames *self);
bool rc_frames_add(rc_frames *self, const rc_frame_sample *sample, rc_error *error);
/* Later work in the queue finds the frames and their masks in their slots. The caller waits for the
 * queue, after a failure too, before it begins again. `from_files` grows by the samples that needed
 * a file for their frames alone. */
bool rc_frames_write(rc_frames *self, uint64_t *from_files, rc_error *error);

/* Lists of JPEGs for a back end's decoder, and the part of its work that both do on the host. */
#pragma once

#include "kernels/backend.h"
#include "kernels/image/jpeg.h"

/* It depends on a JPEG's bytes alone, and so does its decoder. */
typedef enum rc_verdict {
    RC_VERDICT_NONE,  /* not validated yet */
    RC_VERDICT_PLAIN, /* sound, and for nvJPEG where there is one */
    RC_VERDICT_LIBJPEG
} rc_verdict;

typedef struct rc_jpeg {
    const uint8_t *bytes; /* on the host */
    size_t size;
    rc_frame_shape shape;
    uint8_t *pixels;      /* on the device */
    uint8_t *host_pixels; /* as much room on the host; on the CPU, the same */
    uint8_t *verdict; /* rc_verdict; keep it with these bytes, and they are validated only once */
} rc_jpeg;

struct rc_jpeg_list {
    rc_queue *queue; /* whose later work finds the pixels */
    const rc_jpeg *jpegs;
    int32_t count;
    int32_t damaged; /* after RC_ERROR_DATA, the one that the message is about */
};

struct rc_decoder_options {
    rc_pool *pool;      /* it outlives the decoder */
    size_t frame_bytes; /* of the largest frame, decoded */
    size_t spare_bytes; /* on the device; it takes more only if it could not work otherwise */
    bool shun_hardware; /* work as on a GPU that has no hardware decoder */
};

struct rc_decoder {
    rc_backend *backend;
    rc_pool *pool;
    size_t device_bytes; /* the most that it allocates there by itself */
    char name[512];      /* with the reason, if a faster decoder is missing */
};

/* Gives each JPEG a verdict. */
bool rc_validate_jpegs(rc_pool *pool, rc_jpeg_list *list, rc_error *error);

/* Decodes validated JPEGs into `host_pixels`: all of them, or all but the plain ones. */
bool rc_decode_on_host(rc_pool *pool, rc_jpeg_list *list, bool plain_too, rc_error *error);

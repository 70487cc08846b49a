#include "kernels/image/decoder.h"

typedef struct host_decoding {
    const rc_jpeg *jpegs;
    bool plain_too;
} host_decoding;

static bool validate(void *context, int64_t index, rc_error *error) {
    const rc_jpeg *jpeg = &((const host_decoding *)context)->jpegs[index];
    bool plain;
    if (*jpeg->verdict != RC_VERDICT_NONE)
        return true;
    if (!rc_jpeg_validate(jpeg->bytes, jpeg->size, jpeg->shape, &plain, error))
        return false;
    *jpeg->verdict = plain ? RC_VERDICT_PLAIN : RC_VERDICT_LIBJPEG;
    return true;
}

static bool decode(void *context, int64_t index, rc_error *error) {
    const host_decoding *work = context;
    const rc_jpeg *jpeg = &work->jpegs[index];
    return (*jpeg->verdict == RC_VERDICT_PLAIN && !work->plain_too) ||
           rc_jpeg_decode_validated(jpeg->bytes, jpeg->size, jpeg->shape, jpeg->host_pixels, error);
}

/* Waking the pool is not free, and in most calls one of the two steps has nothing to do. */
static bool has_verdict(const rc_jpeg_list *list, rc_verdict verdict) {
    for (int32_t i = 0; i < list->count; i++)
        if (*list->jpegs[i].verdict == verdict)
            return true;
    return false;
}

bool rc_validate_jpegs(rc_pool *pool, rc_jpeg_list *list, rc_error *error) {
    return !has_verdict(list, RC_VERDICT_NONE) ||
           rc_pool_try(pool, list->count, validate, &(host_decoding){list->jpegs, false},
                       &list->damaged, error);
}

bool rc_decode_on_host(rc_pool *pool, rc_jpeg_list *list, bool plain_too, rc_error *error) {
    return (!plain_too && !has_verdict(list, RC_VERDICT_LIBJPEG)) ||
           rc_pool_try(pool, list->count, decode, &(host_decoding){list->jpegs, plain_too},
                       &list->damaged, error);
}

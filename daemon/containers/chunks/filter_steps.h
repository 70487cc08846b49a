/* What filter.c asks of each filter, and those that have a file of their own. */
#pragma once

#include "daemon/containers/chunks/filter.h"

/* As rc_filter_run. An encoder has room for more than any filter makes of noise. */
typedef const char *rc_filter_step(rc_coder *coder, const rc_filter *filter, rc_span in,
                                   uint8_t *out, size_t *size);

/* At least what a stored chunk says that it decodes to. */
typedef size_t rc_filter_claim(const rc_filter *filter, rc_span in);

rc_filter_step rc_lz4_decode, rc_lz4_encode, rc_bitshuffle_decode, rc_bitshuffle_encode,
    rc_blosc2_decode, rc_blosc2_encode, rc_zstd_decode;
rc_filter_claim rc_lz4_claim, rc_bitshuffle_claim, rc_blosc2_claim;

const char *rc_zstd_compress(rc_coder *coder, int level, rc_span in, uint8_t *out, size_t *size);

void rc_blosc2_fit(rc_filter *filter, int rank, const uint64_t *chunk, size_t element);

/* Before any other call into Blosc2. */
void rc_blosc2_prepare(void);

/* Settings come from a file, and a library may crash on one that is out of range. */
static inline int rc_filter_setting(const rc_filter *filter, unsigned index, int least, int most,
                                    int fallback) {
    int value = index < filter->value_count ? (int)filter->values[index] : fallback;
    return value >= least && value <= most ? value : fallback;
}

/* Takes `size` bytes off the front. NULL if there are fewer. */
static inline const uint8_t *rc_span_take(rc_span *in, size_t size) {
    if (size > in->size)
        return NULL;
    *in = (rc_span){in->data + size, in->size - size};
    return in->data - size;
}

/* The same for a big-endian number. UINT64_MAX if there are fewer. */
static inline uint64_t rc_span_take_number(rc_span *in, size_t width) {
    const uint8_t *bytes = rc_span_take(in, width);
    uint64_t number = 0;
    for (size_t i = 0; bytes && i < width; i++)
        number = number << 8 | bytes[i];
    return bytes ? number : UINT64_MAX;
}

/* Returns the byte after it. */
static inline uint8_t *rc_put_number(uint8_t *out, uint64_t number, size_t width) {
    for (size_t i = width; i-- > 0; number >>= 8)
        out[i] = (uint8_t)number;
    return out + width;
}

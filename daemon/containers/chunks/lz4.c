/* HDF5's LZ4 filter. A chunk is its decoded size in 8 bytes and that of a block in 4. Each block
 * follows its own stored size in 4 bytes, and is stored as it is where the two sizes are equal. */
#include "daemon/containers/chunks/filter_steps.h"

#include <lz4.h>
#include <string.h>

size_t rc_lz4_claim(const rc_filter *filter, rc_span in) {
    (void)filter;
    return rc_span_take_number(&in, 8);
}

const char *rc_lz4_decode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                          size_t *size) {
    (void)coder, (void)filter;
    static const char damaged[] = "an LZ4 chunk is damaged";
    uint64_t whole = rc_span_take_number(&in, 8), block = rc_span_take_number(&in, 4);
    if (whole > *size || whole > LZ4_MAX_INPUT_SIZE || block == 0)
        return damaged;
    for (size_t done = 0, length; done < whole; done += length) {
        length = block < whole - done ? block : whole - done;
        uint64_t packed = rc_span_take_number(&in, 4);
        const char *bytes = (const char *)rc_span_take(&in, packed);
        if (!bytes || packed > LZ4_MAX_INPUT_SIZE)
            return damaged;
        if (packed == length)
            memcpy(out + done, bytes, length);
        else if (LZ4_decompress_safe(bytes, (char *)out + done, (int)packed, (int)length) !=
                 (int)length)
            return damaged;
    }
    *size = whole;
    return NULL;
}

/* As one block, whatever the settings say: a reader takes the block's size from the chunk. */
const char *rc_lz4_encode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                          size_t *size) {
    (void)coder, (void)filter;
    uint8_t *length = rc_put_number(rc_put_number(out, in.size, 8), in.size, 4),
            *block = length + 4;
    size_t packed = (size_t)LZ4_compress_default((const char *)in.data, (char *)block, (int)in.size,
                                                 (int)in.size - 1);
    if (packed == 0)
        memcpy(block, in.data, packed = in.size);
    rc_put_number(length, packed, 4);
    *size = (size_t)(block - out) + packed;
    return NULL;
}

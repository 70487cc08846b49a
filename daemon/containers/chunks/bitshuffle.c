/* The bitshuffle filter. It transposes the bits of each block of elements, with the code that
 * Blosc2 has from it: its own decompressor does not know where its input ends.
 *
 * A compressed chunk is its decoded size in 8 bytes and that of a block in 4, and each block
 * follows its stored size in 4 bytes. Blocks hold multiples of 8 elements; the rest come last, as
 * they are. */
#include "daemon/containers/chunks/filter_steps.h"

#include <blosc2.h>
#include <limits.h>
#include <lz4.h>
#include <string.h>

enum { ELEMENT = 2, BLOCK_ELEMENTS, COMPRESSOR, LEVEL };
enum { PLAIN, WITH_LZ4 = 2, WITH_ZSTD };

static const char damaged[] = "a bitshuffle chunk is damaged";

typedef struct blocks {
    size_t element, size; /* in bytes */
    int compressor;
} blocks;

/* A plain chunk does not record its blocks, so the default is part of the format. */
static size_t default_block(size_t element) {
    enum { TARGET_BYTES = 8192, FEWEST_ELEMENTS = 128 };
    size_t count = TARGET_BYTES / element / 8 * 8;
    return element * (count > FEWEST_ELEMENTS ? count : FEWEST_ELEMENTS);
}

static blocks blocks_of(const rc_filter *filter) {
    blocks b = {.element = (size_t)rc_filter_setting(filter, ELEMENT, 1, INT_MAX, 1),
                .compressor = rc_filter_setting(filter, COMPRESSOR, WITH_LZ4, WITH_ZSTD, PLAIN)};
    if (b.compressor == PLAIN)
        b.size = b.element * (size_t)rc_filter_setting(filter, BLOCK_ELEMENTS, 0, INT_MAX, 0);
    b.size = b.size ? b.size : default_block(b.element);
    rc_blosc2_prepare();
    return b;
}

static bool can_cut(blocks b, size_t whole) {
    return whole <= INT_MAX && whole % b.element == 0 && b.size > 0 &&
           b.size % (8 * b.element) == 0;
}

/* 0 when only the rest is left. */
static size_t next_length(blocks b, size_t left) {
    return left < b.size ? left - left % (8 * b.element) : b.size;
}

size_t rc_bitshuffle_claim(const rc_filter *filter, rc_span in) {
    return blocks_of(filter).compressor == PLAIN ? in.size : rc_span_take_number(&in, 8);
}

static const char *inflate(rc_coder *coder, blocks b, rc_span *in, size_t length,
                           const uint8_t **block) {
    uint64_t packed = b.compressor == PLAIN ? length : rc_span_take_number(in, 4);
    rc_span stored = {rc_span_take(in, packed), packed};
    if (!(*block = stored.data) || packed > INT_MAX)
        return damaged;
    if (b.compressor == PLAIN)
        return NULL;
    uint8_t *out = rc_scratch_reserve(&coder->block, length);
    if (!(*block = out))
        return rc_filter_no_memory;
    size_t got = length;
    const char *fault = NULL;
    if (b.compressor == WITH_ZSTD)
        fault = rc_zstd_decode(coder, NULL, stored, out, &got);
    else
        got = (size_t)LZ4_decompress_safe((const char *)stored.data, (char *)out, (int)packed,
                                          (int)length);
    return fault ? fault : got == length ? NULL : damaged;
}

const char *rc_bitshuffle_decode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                                 size_t *size) {
    blocks b = blocks_of(filter);
    size_t whole = in.size, done = 0;
    if (b.compressor != PLAIN) {
        whole = rc_span_take_number(&in, 8);
        b.size = rc_span_take_number(&in, 4);
    }
    if (whole > *size || !can_cut(b, whole))
        return damaged;
    for (size_t length; (length = next_length(b, whole - done)); done += length) {
        const uint8_t *block;
        const char *fault = inflate(coder, b, &in, length, &block);
        if (fault)
            return fault;
        if (blosc2_bitunshuffle((int32_t)b.element, (int32_t)length, block, out + done) < 0)
            return rc_filter_no_memory;
    }
    if (in.size < whole - done)
        return damaged;
    memcpy(out + done, in.data, whole - done);
    *size = whole;
    return NULL;
}

static const char *deflate(rc_coder *coder, const rc_filter *filter, blocks b, rc_span block,
                           uint8_t *out, size_t *size) {
    if (b.compressor == WITH_ZSTD)
        return rc_zstd_compress(coder, rc_filter_setting(filter, LEVEL, 0, 22, 0), block, out,
                                size);
    *size = (size_t)LZ4_compress_default((const char *)block.data, (char *)out, (int)block.size,
                                         (int)*size);
    return *size ? NULL : "LZ4 failed";
}

const char *rc_bitshuffle_encode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                                 size_t *size) {
    blocks b = blocks_of(filter);
    if (!can_cut(b, in.size))
        return "bitshuffle cannot compress with these settings";
    bool is_plain = b.compressor == PLAIN;
    uint8_t *at = is_plain ? out : rc_put_number(rc_put_number(out, in.size, 8), b.size, 4);
    for (size_t length; (length = next_length(b, in.size));) {
        uint8_t *bits = is_plain ? at : rc_scratch_reserve(&coder->block, length);
        const uint8_t *elements = rc_span_take(&in, length);
        if (!bits || blosc2_bitshuffle((int32_t)b.element, (int32_t)length, elements, bits) < 0)
            return rc_filter_no_memory;
        size_t packed = is_plain ? length : *size - (size_t)(at + 4 - out) - in.size;
        const char *fault =
            is_plain ? NULL : deflate(coder, filter, b, (rc_span){bits, length}, at + 4, &packed);
        if (fault)
            return fault;
        at = (is_plain ? at : rc_put_number(at, packed, 4)) + packed;
    }
    memcpy(at, in.data, in.size);
    *size = (size_t)(at - out) + in.size;
    return NULL;
}

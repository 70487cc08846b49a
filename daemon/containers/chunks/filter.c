#include "daemon/containers/chunks/filter_steps.h"

#include "daemon/base/limits.h"
#include "daemon/containers/built_filters.h"

#include <blosc.h>
#include <libdeflate.h>
#include <lzf.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

const char rc_filter_no_memory[] = "out of host memory";
static const char too_long[] = "a chunk is longer than its shape";

uint8_t *rc_scratch_reserve(rc_scratch *scratch, size_t size) {
    if (!scratch->data || scratch->capacity < size) {
        free(scratch->data);
        scratch->capacity = size + size / 8 + 1;
        scratch->data = malloc(scratch->capacity);
    }
    return scratch->data;
}

void rc_coder_close(rc_coder *coder) {
    free(coder->buffers[0].data);
    free(coder->buffers[1].data);
    free(coder->block.data);
    libdeflate_free_decompressor(coder->inflater);
    libdeflate_free_compressor(coder->deflater);
    ZSTD_freeDCtx(coder->zstd_reader);
    ZSTD_freeCCtx(coder->zstd_writer);
    *coder = (rc_coder){0};
}

static const char *gzip_decode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                               size_t *size) {
    (void)filter;
    if (!coder->inflater && !(coder->inflater = libdeflate_alloc_decompressor()))
        return rc_filter_no_memory;
    return libdeflate_zlib_decompress(coder->inflater, in.data, in.size, out, *size, size)
               ? "a gzip chunk is damaged"
               : NULL;
}

static const char *gzip_encode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                               size_t *size) {
    int level = rc_filter_setting(filter, 0, 0, 9, 4);
    if (!coder->deflater || coder->deflater_level != level) {
        libdeflate_free_compressor(coder->deflater);
        coder->deflater = libdeflate_alloc_compressor(level);
        coder->deflater_level = level;
    }
    if (!coder->deflater)
        return rc_filter_no_memory;
    *size = libdeflate_zlib_compress(coder->deflater, in.data, in.size, out, *size);
    return *size ? NULL : "gzip failed";
}

/* Inlined with a constant `width`, the loops vectorise. */
static inline __attribute__((always_inline)) void transpose(const uint8_t *restrict in,
                                                            uint8_t *restrict out, size_t count,
                                                            size_t width, bool undo) {
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < width; byte++)
            if (undo)
                out[i * width + byte] = in[byte * count + i];
            else
                out[byte * count + i] = in[i * width + byte];
}

static inline __attribute__((always_inline)) const char *
shuffle(const rc_filter *filter, rc_span in, uint8_t *out, size_t *size, bool undo) {
    size_t width = filter->value_count && filter->values[0] ? filter->values[0] : 1;
    size_t count = width > 1 ? in.size / width : 0;
    if (in.size > *size)
        return too_long;
    if (width == 4)
        transpose(in.data, out, count, 4, undo);
    else if (width == 8)
        transpose(in.data, out, count, 8, undo);
    else
        transpose(in.data, out, count, width, undo);
    memcpy(out + count * width, in.data + count * width, in.size - count * width);
    *size = in.size;
    return NULL;
}

static const char *shuffle_decode(rc_coder *coder, const rc_filter *filter, rc_span in,
                                  uint8_t *out, size_t *size) {
    (void)coder;
    return shuffle(filter, in, out, size, true);
}

static const char *shuffle_encode(rc_coder *coder, const rc_filter *filter, rc_span in,
                                  uint8_t *out, size_t *size) {
    (void)coder;
    return shuffle(filter, in, out, size, false);
}

/* In ones' complement, where only a sum of nothing but zeros is 0. */
static uint64_t fold(uint64_t sum) {
    return sum ? (sum - 1) % 65535 + 1 : 0;
}

/* Over big-endian words; an odd last byte is the high half of one. */
static uint32_t fletcher32(rc_span in) {
    enum { BYTES_WITHOUT_OVERFLOW = 1 << 20 };
    uint64_t low = 0, high = 0;
    for (size_t at = 0; at < in.size; low = fold(low), high = fold(high))
        for (size_t end = at + BYTES_WITHOUT_OVERFLOW; at < end && at < in.size; at += 2) {
            low += (uint32_t)in.data[at] << 8 | (at + 1 < in.size ? in.data[at + 1] : 0);
            high += low;
        }
    return (uint32_t)(high << 16 | low);
}

static const char *fletcher32_decode(rc_coder *coder, const rc_filter *filter, rc_span in,
                                     uint8_t *out, size_t *size) {
    (void)coder, (void)filter;
    uint32_t stored;
    if (in.size < sizeof stored || in.size - sizeof stored > *size)
        return too_long;
    *size = in.size -= sizeof stored;
    memcpy(&stored, in.data + in.size, sizeof stored);
    uint32_t sum = fletcher32(in);
    /* HDF5 before 1.6.3 swapped the bytes of each half. */
    if (stored != sum && stored != ((sum & 0x00ff00ff) << 8 | (sum >> 8 & 0x00ff00ff)))
        return "a chunk does not match its Fletcher32 checksum";
    memcpy(out, in.data, in.size);
    return NULL;
}

static const char *fletcher32_encode(rc_coder *coder, const rc_filter *filter, rc_span in,
                                     uint8_t *out, size_t *size) {
    (void)coder, (void)filter;
    uint32_t sum = fletcher32(in);
    memcpy(out, in.data, in.size);
    memcpy(out + in.size, &sum, sizeof sum);
    *size = in.size + sizeof sum;
    return NULL;
}

static unsigned at_most_unsigned(size_t size) {
    return size < UINT32_MAX ? (unsigned)size : UINT32_MAX;
}

static size_t lzf_claim(const rc_filter *filter, rc_span in) {
    (void)filter;
    enum { BEST_RATIO = 88 };
    return in.size * BEST_RATIO;
}

static const char *lzf_decode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                              size_t *size) {
    (void)coder, (void)filter;
    *size = in.size ? lzf_decompress(in.data, (unsigned)in.size, out, at_most_unsigned(*size)) : 0;
    return *size ? NULL : "an LZF chunk is damaged";
}

static const char *lzf_encode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                              size_t *size) {
    (void)coder, (void)filter;
    *size = lzf_compress(in.data, (unsigned)in.size, out, at_most_unsigned(*size));
    return *size ? NULL : "LZF failed";
}

static size_t blosc_claim(const rc_filter *filter, rc_span in) {
    (void)filter;
    size_t whole = 0, packed, block;
    if (in.size >= BLOSC_MIN_HEADER_LENGTH)
        blosc_cbuffer_sizes(in.data, &whole, &packed, &block);
    return whole;
}

static const char *blosc_decode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                                size_t *size) {
    (void)coder, (void)filter;
    size_t whole, packed, block;
    if (in.size >= BLOSC_MIN_HEADER_LENGTH) {
        blosc_cbuffer_sizes(in.data, &whole, &packed, &block);
        int got = packed <= in.size && blosc_cbuffer_validate(in.data, packed, &whole) == 0
                      ? blosc_decompress_ctx(in.data, out, *size, 1)
                      : -1;
        *size = (size_t)got;
        if (got > 0)
            return NULL;
    }
    return "a Blosc chunk is damaged, or uses a compressor that this Blosc lacks";
}

static const char *blosc_encode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                                size_t *size) {
    (void)coder;
    enum { TYPE_SIZE = 2, LEVEL = 4, SHUFFLE, COMPRESSOR };
    const char *name;
    int got = -1;
    if (blosc_compcode_to_compname(
            rc_filter_setting(filter, COMPRESSOR, 0, BLOSC_ZSTD, BLOSC_BLOSCLZ), &name) >= 0)
        got = blosc_compress_ctx(
            rc_filter_setting(filter, LEVEL, 0, 9, 5),
            rc_filter_setting(filter, SHUFFLE, 0, BLOSC_BITSHUFFLE, BLOSC_SHUFFLE),
            (size_t)rc_filter_setting(filter, TYPE_SIZE, 1, BLOSC_MAX_TYPESIZE, 1), in.size,
            in.data, out, in.size + BLOSC_MAX_OVERHEAD, name, 0, 1);
    *size = (size_t)got;
    return got > 0 ? NULL : "Blosc cannot compress with these settings";
}

static size_t zstd_claim(const rc_filter *filter, rc_span in) {
    (void)filter;
    return ZSTD_getFrameContentSize(in.data, in.size);
}

const char *rc_zstd_decode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                           size_t *size) {
    (void)filter;
    if (!coder->zstd_reader && !(coder->zstd_reader = ZSTD_createDCtx()))
        return rc_filter_no_memory;
    *size = ZSTD_decompressDCtx(coder->zstd_reader, out, *size, in.data, in.size);
    return ZSTD_isError(*size) ? "a zstd chunk is damaged" : NULL;
}

const char *rc_zstd_compress(rc_coder *coder, int level, rc_span in, uint8_t *out, size_t *size) {
    if (!coder->zstd_writer && !(coder->zstd_writer = ZSTD_createCCtx()))
        return rc_filter_no_memory;
    *size = ZSTD_compressCCtx(coder->zstd_writer, out, *size, in.data, in.size, level);
    return ZSTD_isError(*size) ? ZSTD_getErrorName(*size) : NULL;
}

static const char *zstd_encode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                               size_t *size) {
    int level =
        rc_filter_setting(filter, 0, ZSTD_minCLevel(), ZSTD_maxCLevel(), ZSTD_CLEVEL_DEFAULT);
    return rc_zstd_compress(coder, level, in, out, size);
}

static const struct filter_kind {
    int id;
    rc_filter_step *decode, *encode;
    rc_filter_claim *claim; /* for those that HDF5 lacks */
    void (*fit)(rc_filter *filter, int rank, const uint64_t *chunk, size_t element);
    const char *lacks;
} kinds[] = {
    {RC_FILTER_GZIP, gzip_decode, .encode = gzip_encode},
    {RC_FILTER_SHUFFLE, shuffle_decode, .encode = shuffle_encode},
    {RC_FILTER_FLETCHER32, fletcher32_decode, .encode = fletcher32_encode},
    {RC_FILTER_LZF, lzf_decode, lzf_encode, .claim = lzf_claim},
    {RC_FILTER_BLOSC, blosc_decode, blosc_encode, .claim = blosc_claim},
    {RC_FILTER_ZSTD, rc_zstd_decode, zstd_encode, .claim = zstd_claim},
#ifdef RC_HAVE_LZ4
    {RC_FILTER_LZ4, rc_lz4_decode, rc_lz4_encode, .claim = rc_lz4_claim},
#else
    {RC_FILTER_LZ4, .lacks = "liblz4-dev"},
#endif
#ifdef RC_HAVE_BLOSC2
    {RC_FILTER_BLOSC2, rc_blosc2_decode, rc_blosc2_encode, rc_blosc2_claim, .fit = rc_blosc2_fit},
#else
    {RC_FILTER_BLOSC2, .lacks = "libblosc2-dev"},
#endif
#ifdef RC_HAVE_BITSHUFFLE
    {RC_FILTER_BITSHUFFLE, rc_bitshuffle_decode, rc_bitshuffle_encode,
     .claim = rc_bitshuffle_claim},
#else
    {RC_FILTER_BITSHUFFLE, .lacks = "libblosc2-dev or liblz4-dev"},
#endif
};

static const struct filter_kind *find_kind(int id) {
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].id == id)
            return &kinds[i];
    return NULL;
}

bool rc_filter_exists(int id) {
    const struct filter_kind *kind = find_kind(id);
    return kind && kind->decode;
}

const char *rc_filter_lacks(int id) {
    const struct filter_kind *kind = find_kind(id);
    return kind ? kind->lacks : NULL;
}

bool rc_filter_fit(rc_filter *filter, int rank, const uint64_t *chunk, size_t element) {
    const struct filter_kind *kind = find_kind(filter->id);
    if (kind && kind->fit)
        kind->fit(filter, rank, chunk, element);
    return kind && kind->fit;
}

/* More than any of the filters makes of noise. */
static size_t grown(size_t size) {
    return size + size / 16 + 1024;
}

size_t rc_filter_room(const rc_filter *filter, bool decode, rc_span in) {
    if (!decode)
        return grown(in.size);
    rc_filter_claim *claim = find_kind(filter->id)->claim;
    size_t whole = claim ? claim(filter, in) : 0;
    size_t most = grown(grown(RC_MAX_CHUNK_BYTES));
    return whole < most ? whole : most;
}

const char *rc_filter_run(rc_coder *coder, const rc_filter *filter, bool decode, rc_span in,
                          uint8_t *out, size_t *size) {
    const struct filter_kind *kind = find_kind(filter->id);
    return (decode ? kind->decode : kind->encode)(coder, filter, in, out, size);
}

const char *rc_pipeline_decode(rc_coder *coder, const rc_pipeline *pipeline, uint32_t skipped,
                               rc_span stored, uint8_t *out, size_t size) {
    uint32_t left = ~skipped & ((1u << pipeline->count) - 1);
    if (!left && stored.size == size)
        memcpy(out, stored.data, size);
    for (int i = pipeline->count - 1, turn = 0; left; i--) {
        if (!(left >> i & 1))
            continue;
        left ^= 1u << i;
        /* Tiny blocks of noise grow further, but not within a checksum's filter. */
        size_t got = left ? grown(grown(size > stored.size ? size : stored.size)) : size;
        uint8_t *to = left ? rc_scratch_reserve(&coder->buffers[turn ^= 1], got) : out;
        const char *fault = to ? rc_filter_run(coder, &pipeline->filters[i], true, stored, to, &got)
                               : rc_filter_no_memory;
        if (fault)
            return fault;
        stored = (rc_span){to, got};
    }
    return stored.size == size ? NULL : "a chunk has another size than its shape";
}

const char *rc_pipeline_encode(rc_coder *coder, const rc_pipeline *pipeline, rc_span *bytes) {
    for (int i = 0; i < pipeline->count; i++) {
        size_t size = grown(bytes->size);
        uint8_t *to = rc_scratch_reserve(&coder->buffers[i % 2], size);
        const char *fault =
            to ? rc_filter_run(coder, &pipeline->filters[i], false, *bytes, to, &size)
               : rc_filter_no_memory;
        if (fault)
            return fault;
        *bytes = (rc_span){to, size};
    }
    return NULL;
}

/* The Blosc2 filter. Each chunk is a frame, as Blosc2 calls its container. That holds one chunk of
 * Blosc2's own, or an n-dimensional (b2nd) array, whose blocks are padded tiles. */
#include "daemon/containers/chunks/filter_steps.h"

#include <b2nd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of the filter's settings. */
enum { TYPE_SIZE = 2, CHUNK_BYTES, LEVEL, SHUFFLE, COMPRESSOR, RANK, SHAPE };

/* Offsets in a frame's header. */
enum { HEADER_SIZE_AT = 11, DECODED_SIZE_AT = 30, CHUNKS_SIZE_AT = 39 };

static const char damaged[] = "a Blosc2 chunk is damaged, or needs a plugin of Blosc2's";

static void prepare(void) {
    uint8_t in[8] = {0}, out[8];
    blosc2_init();
    blosc2_bitshuffle(1, sizeof in, in,
                      out); /* the first call picks the CPU's code, without a lock */
}

void rc_blosc2_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
}

static uint64_t number_at(rc_span frame, size_t offset, size_t width) {
    return rc_span_take(&frame, offset) ? rc_span_take_number(&frame, width) : UINT64_MAX;
}

size_t rc_blosc2_claim(const rc_filter *filter, rc_span in) {
    (void)filter;
    return number_at(in, DECODED_SIZE_AT, 8);
}

/* Blosc2 would run Python to find a plugin, and has chunks that stand for uninitialised memory. */
static bool is_self_contained(rc_span chunk) {
    enum { BYTE_DELTA = 35, INTEGER_TRUNCATION };
    if (chunk.size < BLOSC_EXTENDED_HEADER_LENGTH)
        return false;
    const uint8_t *filters = chunk.data + BLOSC2_CHUNK_FILTER_CODES;
    for (int i = 0; i < BLOSC2_MAX_FILTERS; i++)
        if (filters[i] >= BLOSC_LAST_FILTER && filters[i] != BYTE_DELTA &&
            filters[i] != INTEGER_TRUNCATION)
            return false;
    return chunk.data[BLOSC2_CHUNK_FLAGS] >> 5 != BLOSC_UDCODEC_FORMAT &&
           (chunk.data[BLOSC2_CHUNK_BLOSC2_FLAGS] >> 4 & BLOSC2_SPECIAL_MASK) !=
               BLOSC2_SPECIAL_UNINIT;
}

/* The list of a frame's chunks is a chunk too, and is decoded as the frame is opened. */
static blosc2_schunk *open_frame(rc_span in) {
    rc_span list = in;
    bool ok = rc_span_take(&list, number_at(in, HEADER_SIZE_AT, 4)) &&
              rc_span_take(&list, number_at(in, CHUNKS_SIZE_AT, 8)) && is_self_contained(list);
    return ok ? blosc2_schunk_from_buffer((uint8_t *)in.data, (int64_t)in.size, false) : NULL;
}

/* Whether it has `count` chunks that each decode to `size` bytes. */
static bool has_chunks(blosc2_schunk *frame, int64_t count, int64_t size) {
    bool ok = frame->nchunks == count;
    for (int64_t i = 0; ok && i < count; i++) {
        uint8_t *chunk = NULL;
        bool is_ours = false;
        int32_t whole;
        int packed = blosc2_schunk_get_chunk(frame, i, &chunk, &is_ours);
        ok = packed > 0 && is_self_contained((rc_span){chunk, (size_t)packed}) &&
             blosc2_cbuffer_sizes(chunk, &whole, NULL, NULL) >= 0 && whole == size;
        if (is_ours && packed > 0)
            free(chunk);
    }
    return ok;
}

/* Each takes the frame, and returns the bytes that it has decoded, or 0. */
static size_t decode_plain(blosc2_schunk *frame, uint8_t *out, size_t room) {
    int64_t whole = frame->nbytes;
    bool ok = whole > 0 && whole <= (int64_t)room && has_chunks(frame, 1, whole) &&
              blosc2_schunk_decompress_chunk(frame, 0, out, (int32_t)whole) == whole;
    blosc2_schunk_free(frame);
    return ok ? (size_t)whole : 0;
}

static bool has_shape(const b2nd_array_t *array, const rc_filter *filter) {
    bool same = filter->value_count <= RANK || filter->values[RANK] == (unsigned)array->ndim;
    for (unsigned axis = 0; same && SHAPE + axis < filter->value_count && (int)axis < array->ndim;
         axis++)
        same = filter->values[SHAPE + axis] == array->shape[axis];
    return same;
}

/* b2nd_from_schunk leaks a layer that it cannot parse. */
static bool can_parse(blosc2_schunk *frame, const char *name) {
    uint8_t *layer;
    int32_t size, chunk[B2ND_MAX_DIM], block[B2ND_MAX_DIM];
    int64_t shape[B2ND_MAX_DIM];
    int8_t rank, format;
    char *type = NULL;
    if (blosc2_meta_get(frame, name, &layer, &size) < 0)
        return false;
    bool ok = b2nd_deserialize_meta(layer, size, &rank, shape, chunk, block, &type, &format) >= 0;
    free(type);
    free(layer);
    return ok;
}

static size_t decode_array(blosc2_schunk *frame, const char *layer, const rc_filter *filter,
                           uint8_t *out, size_t room) {
    b2nd_array_t *array;
    if (!can_parse(frame, layer) || b2nd_from_schunk(frame, &array) < 0) {
        blosc2_schunk_free(frame);
        return 0;
    }
    int64_t element = frame->typesize, items = array->nitems;
    bool ok =
        element > 0 && items > 0 && items <= (int64_t)room / element && has_shape(array, filter) &&
        array->chunknitems > 0 && array->extchunknitems <= INT32_MAX / element &&
        has_chunks(frame, array->extnitems / array->chunknitems, array->extchunknitems * element) &&
        b2nd_to_cbuffer(array, out, items * element) >= 0;
    b2nd_free(array);
    return ok ? (size_t)(items * element) : 0;
}

const char *rc_blosc2_decode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                             size_t *size) {
    (void)coder;
    rc_blosc2_prepare();
    blosc2_schunk *frame = open_frame(in);
    if (!frame)
        return damaged;
    const char *layer = blosc2_meta_exists(frame, "b2nd") >= 0      ? "b2nd"
                        : blosc2_meta_exists(frame, "caterva") >= 0 ? "caterva"
                                                                    : NULL;
    *size =
        layer ? decode_array(frame, layer, filter, out, *size) : decode_plain(frame, out, *size);
    return *size ? NULL : damaged;
}

void rc_blosc2_fit(rc_filter *filter, int rank, const uint64_t *chunk, size_t element) {
    bool is_array = filter->value_count > RANK && SHAPE + rank <= RC_MAX_FILTER_VALUES;
    filter->values[CHUNK_BYTES] = (unsigned)element;
    for (int axis = 0; axis < rank; axis++) {
        filter->values[CHUNK_BYTES] *= (unsigned)chunk[axis];
        if (is_array)
            filter->values[SHAPE + axis] = (unsigned)chunk[axis];
    }
    if (filter->value_count > RANK && !is_array)
        filter->value_count = RANK;
}

/* NULL unless the settings give a shape, and that has `size` bytes. Blocks divide it evenly, so
 * that no padding is stored. */
static b2nd_context_t *plan_array(const rc_filter *filter, const blosc2_storage *storage,
                                  size_t size) {
    enum { BLOCK_BYTES = 128 << 10 };
    int rank = rc_filter_setting(filter, RANK, 2, RC_MAX_FILTER_VALUES - SHAPE, 0);
    int64_t shape[B2ND_MAX_DIM];
    int32_t chunk[B2ND_MAX_DIM], block[B2ND_MAX_DIM];
    size_t bytes = (size_t)storage->cparams->typesize;
    for (int axis = rank; axis-- > 0 && bytes <= size;) {
        shape[axis] = chunk[axis] = rc_filter_setting(filter, SHAPE + axis, 1, INT32_MAX, 0);
        block[axis] = bytes < BLOCK_BYTES ? chunk[axis] : 1;
        bytes *= (size_t)chunk[axis];
    }
    char type[16];
    snprintf(type, sizeof type, "|V%d", storage->cparams->typesize);
    return rank > 0 && rank <= B2ND_MAX_DIM && bytes == size
               ? b2nd_create_ctx(storage, (int8_t)rank, shape, chunk, block, type,
                                 DTYPE_NUMPY_FORMAT, NULL, 0)
               : NULL;
}

static bool store_frame(blosc2_schunk *frame, uint8_t *out, size_t *size) {
    uint8_t *bytes = NULL;
    bool is_ours = false;
    int64_t length = blosc2_schunk_to_buffer(frame, &bytes, &is_ours);
    bool ok = length > 0 && (size_t)length <= *size;
    if (ok)
        memcpy(out, bytes, *size = (size_t)length);
    if (is_ours)
        free(bytes);
    return ok;
}

const char *rc_blosc2_encode(rc_coder *coder, const rc_filter *filter, rc_span in, uint8_t *out,
                             size_t *size) {
    (void)coder;
    rc_blosc2_prepare();
    blosc2_cparams settings = BLOSC2_CPARAMS_DEFAULTS;
    settings.typesize = rc_filter_setting(filter, TYPE_SIZE, 1, BLOSC2_MAXTYPESIZE, 1);
    settings.clevel = (uint8_t)rc_filter_setting(filter, LEVEL, 0, 9, 5);
    settings.compcode =
        (uint8_t)rc_filter_setting(filter, COMPRESSOR, 0, BLOSC_ZSTD, BLOSC_BLOSCLZ);
    /* The filters beyond these lose precision. */
    settings.filters[BLOSC2_MAX_FILTERS - 1] = (uint8_t)rc_filter_setting(
        filter, SHUFFLE, BLOSC_NOFILTER, BLOSC_BITSHUFFLE, BLOSC_SHUFFLE);
    blosc2_storage storage = {.cparams = &settings};
    b2nd_context_t *plan = plan_array(filter, &storage, in.size);
    bool ok;
    if (plan) {
        b2nd_array_t *array = NULL;
        ok = b2nd_from_cbuffer(plan, &array, in.data, (int64_t)in.size) >= 0 &&
             store_frame(array->sc, out, size);
        if (array)
            b2nd_free(array);
        b2nd_free_ctx(plan);
    } else {
        blosc2_schunk *frame = blosc2_schunk_new(&storage);
        ok = frame && blosc2_schunk_append_buffer(frame, (void *)in.data, (int32_t)in.size) > 0 &&
             store_frame(frame, out, size);
        if (frame)
            blosc2_schunk_free(frame);
    }
    return ok ? NULL : "Blosc2 cannot compress with these settings";
}

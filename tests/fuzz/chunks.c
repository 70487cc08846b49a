/* The chunk pipeline. An input is a `header` and then bytes. As a chunk's values, they come back
 * from the filters and from the rows as they were. As a stored chunk, they are refused or fill all
 * of it; so does the encoded chunk after damage. */
#include "daemon/base/limits.h"
#include "daemon/containers/chunks/geometry.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, ROOM = 1 << 20, RANK = 3, VALUES = 8 };

typedef struct header {
    uint8_t is_stored, skipped, filter_count;
    uint8_t size[2];                 /* of a stored chunk, once it is inflated */
    uint8_t damage_at[2], damage[4]; /* xor */
    uint8_t element, extent[RANK], chunk[RANK];
    struct {
        uint8_t kind, value_count, values[VALUES];
    } filters[RC_MAX_FILTERS];
} header;

/* The sanitizer cannot see into the libraries, so their buffers end at a page that faults. */
static uint8_t *fenced(int which, size_t size) {
    static uint8_t *rooms[3];
    if (!rooms[which]) {
        rooms[which] = mmap(NULL, ROOM + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        HOLD(mprotect(rooms[which], ROOM, PROT_READ | PROT_WRITE) == 0);
    }
    HOLD(size <= ROOM);
    return rooms[which] + ROOM - size;
}

static rc_pipeline pipeline_of(const header *h) {
    static const int ids[] = {RC_FILTER_GZIP, RC_FILTER_SHUFFLE,    RC_FILTER_FLETCHER32,
                              RC_FILTER_LZF,  RC_FILTER_BLOSC,      RC_FILTER_ZSTD,
                              RC_FILTER_LZ4,  RC_FILTER_BITSHUFFLE, RC_FILTER_BLOSC2};
    rc_pipeline pipeline = {.count = h->filter_count % (RC_MAX_FILTERS + 1)};
    for (int i = 0; i < pipeline.count; i++) {
        rc_filter *filter = &pipeline.filters[i];
        filter->id = ids[h->filters[i].kind % (sizeof ids / sizeof *ids)];
        filter->value_count = h->filters[i].value_count % (VALUES + 1);
        for (unsigned v = 0; v < filter->value_count; v++) {
            unsigned value = h->filters[i].values[v];
            filter->values[v] = value < 192 ? value : (1u << value % 32) - (value < 224 ? 0 : 2);
        }
        /* Blosc2's last value is the rank of a shape that follows it. */
        if (filter->id == RC_FILTER_BLOSC2 && filter->value_count == VALUES)
            for (int axis = 0; axis < RANK; axis++)
                filter->values[filter->value_count++] = h->chunk[axis];
    }
    return pipeline;
}

/* Into two buffers with different poison. Returns the chunk, or NULL if it is refused. */
static const uint8_t *decode(rc_coder *coder, const rc_pipeline *pipeline, uint32_t skipped,
                             rc_span stored, size_t size) {
    uint8_t *a = memset(fenced(1, size), 0x55, size), *b = memset(fenced(2, size), 0xaa, size);
    const char *fault = rc_pipeline_decode(coder, pipeline, skipped, stored, a, size);
    HOLD(fault != rc_filter_no_memory);
    HOLD(rc_pipeline_decode(coder, pipeline, skipped, stored, b, size) == fault);
    HOLD(fault || memcmp(a, b, size) == 0);
    /* HDF5 calls a filter that we lend it without the size. */
    for (int i = 0; i < pipeline->count; i++)
        HOLD(rc_filter_room(&pipeline->filters[i], true, stored) <= (size_t)RC_MAX_CHUNK_BYTES * 2);
    return fault ? NULL : a;
}

static bool round_trip(rc_coder *coder, const rc_pipeline *pipeline, const header *h,
                       rc_span values) {
    rc_pipeline applied = {0};
    for (int i = 0; i < pipeline->count; i++)
        if (!(h->skipped >> i & 1))
            applied.filters[applied.count++] = pipeline->filters[i];
    rc_span encoded = values;
    if (rc_pipeline_encode(coder, &applied, &encoded))
        return false;
    uint8_t *bytes = memcpy(fenced(0, encoded.size), encoded.data, encoded.size);
    rc_span stored = {bytes, encoded.size};
    const uint8_t *back = decode(coder, pipeline, h->skipped, stored, values.size);
    HOLD(back && memcmp(back, values.data, values.size) == 0);
    HOLD(!decode(coder, pipeline, h->skipped, stored, values.size + 1));
    for (size_t i = 0; i < sizeof h->damage; i++)
        bytes[((h->damage_at[0] | h->damage_at[1] << 8) + i) % stored.size] ^= h->damage[i];
    decode(coder, pipeline, h->skipped, stored, values.size);
    return true;
}

/* Cuts the first slab's rows into its chunks, and puts them together again. */
static void cut_and_join(const header *h, rc_span values) {
    rc_chunking chunking = {.element = 1 + h->element % 8};
    uint64_t extent[RANK], chunk[RANK];
    for (int axis = 0; axis < RANK; axis++)
        extent[axis] = 1 + h->extent[axis] % 8, chunk[axis] = 1 + h->chunk[axis] % 8;
    int32_t count = (int32_t)(extent[0] < chunk[0] ? extent[0] : chunk[0]);
    size_t size = (size_t)count * extent[1] * extent[2] * chunking.element;
    if (size > values.size)
        return;
    HOLD(rc_chunking_shape(&chunking, RANK, extent, chunk));
    uint8_t *slices = fenced(0, chunking.bytes), *rows = fenced(1, size);
    for (size_t i = 0; i < size; i++)
        rows[i] = (uint8_t)~values.data[i];
    for (int64_t column = 0; column < chunking.columns; column++) {
        rc_chunking_from_rows(&chunking, column, values.data, count, slices);
        rc_chunking_to_rows(&chunking, column, slices, count, rows);
    }
    HOLD(memcmp(rows, values.data, size) == 0);
}

bool fuzz_one(const uint8_t *data, size_t size) {
    header h;
    if (size <= sizeof h)
        return false;
    memcpy(&h, data, sizeof h);
    rc_span bytes = {data + sizeof h, size - sizeof h};
    rc_pipeline pipeline = pipeline_of(&h);
    for (int i = 0; i < pipeline.count; i++)
        if (!rc_filter_exists(pipeline.filters[i].id))
            return false;
    rc_coder coder = {0};
    bool accepted;
    if (h.is_stored % 2) {
        bytes.data = memcpy(fenced(0, bytes.size), bytes.data, bytes.size);
        accepted = decode(&coder, &pipeline, h.skipped, bytes, 1 + (h.size[0] | h.size[1] << 8));
    } else {
        accepted = round_trip(&coder, &pipeline, &h, bytes);
        cut_and_join(&h, bytes);
    }
    rc_coder_close(&coder);
    return accepted;
}

/* The filters that chunks pass through, which any number of threads can run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Blosc2 has 8 values, and one more for each axis. */
enum { RC_MAX_FILTERS = 4, RC_MAX_FILTER_VALUES = 17 };

/* HDF5's numbers. */
enum {
    RC_FILTER_GZIP = 1,
    RC_FILTER_SHUFFLE = 2,
    RC_FILTER_FLETCHER32 = 3,
    RC_FILTER_LZF = 32000,
    RC_FILTER_BLOSC = 32001,
    RC_FILTER_LZ4 = 32004,
    RC_FILTER_BITSHUFFLE = 32008,
    RC_FILTER_ZSTD = 32015,
    RC_FILTER_BLOSC2 = 32026
};

typedef struct rc_filter {
    int id;
    unsigned value_count, values[RC_MAX_FILTER_VALUES];
} rc_filter;

/* In the order of writing. */
typedef struct rc_pipeline {
    int count;
    rc_filter filters[RC_MAX_FILTERS];
} rc_pipeline;

typedef struct rc_span {
    const uint8_t *data;
    size_t size;
} rc_span;

typedef struct rc_scratch {
    uint8_t *data;
    size_t capacity;
} rc_scratch;

/* At least `size` bytes, or NULL. What it held is lost. Free `data` at the end. */
uint8_t *rc_scratch_reserve(rc_scratch *scratch, size_t size);

/* One thread's buffers and library states. Starts out zeroed. */
typedef struct rc_coder {
    rc_scratch buffers[2], block;
    struct libdeflate_decompressor *inflater;
    struct libdeflate_compressor *deflater;
    int deflater_level;
    struct ZSTD_DCtx_s *zstd_reader;
    struct ZSTD_CCtx_s *zstd_writer;
} rc_coder;

void rc_coder_close(rc_coder *coder);

bool rc_filter_exists(int id);

/* For a filter that another build would have: the packages that this one lacked. Otherwise NULL. */
const char *rc_filter_lacks(int id);

/* Brings the settings that repeat a chunk's shape up to date. Returns whether there are any. */
bool rc_filter_fit(rc_filter *filter, int rank, const uint64_t *chunk, size_t element);

/* The functions below return why they failed, or NULL. This reason is no fault of the data. */
extern const char rc_filter_no_memory[];

/* Fills exactly `size` bytes. A bit of `skipped` stands for a filter that this chunk left out. */
const char *rc_pipeline_decode(rc_coder *coder, const rc_pipeline *pipeline, uint32_t skipped,
                               rc_span stored, uint8_t *out, size_t size);

/* `bytes` then lies where it did or in the coder, until that is used again. */
const char *rc_pipeline_encode(rc_coder *coder, const rc_pipeline *pipeline, rc_span *bytes);

/* One filter, for a caller that does not know the size. `size` goes in as the room at `out`. */
size_t rc_filter_room(const rc_filter *filter, bool decode, rc_span in);
const char *rc_filter_run(rc_coder *coder, const rc_filter *filter, bool decode, rc_span in,
                          uint8_t *out, size_t *size);

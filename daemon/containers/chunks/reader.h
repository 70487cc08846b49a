/* Reads rows out of an array's chunks, whichever container holds them. */
#pragma once

#include "daemon/containers/chunks/geometry.h"
#include "daemon/containers/store.h"

typedef struct rc_chunk_address {
    int64_t offset;
    uint32_t size; /* 0 where the list has no such chunk */
    uint32_t skipped;
} rc_chunk_address;

/* A chunk as the file has it, valid until the next fetch. */
typedef struct rc_stored_chunk {
    int64_t number;
    rc_span bytes;    /* none if it was never written */
    uint32_t skipped; /* filters */
} rc_stored_chunk;

/* One thread's way to an array's chunks. The container sets the first four, and zeroes the rest. */
typedef struct rc_chunk_reader {
    const struct rc_chunk_source *source;
    const void *array; /* for the source alone */
    const rc_chunking *chunking;
    rc_store *store;
    /* Where the source knows the chunks' addresses in one file. Closing gives these up. */
    rc_chunk_address *addresses; /* on loan from the chunk cache */
    const char *path;
    int fd; /* otherwise -1 */
    rc_scratch stored;
    rc_coder coder;
} rc_chunk_reader;

/* What a container does for a reader. */
typedef struct rc_chunk_source {
    /* May set `addresses`, `path` and `fd`. */
    bool (*open)(rc_chunk_reader *reader, rc_error *error);
    /* Sets the `bytes` of a chunk that has no address, in `stored`, unless it was never written. */
    bool (*fetch)(rc_chunk_reader *reader, rc_stored_chunk *chunk, rc_error *error);
    /* The values of a chunk that was never written. */
    bool (*fill)(const rc_chunk_reader *reader, int64_t number, uint8_t *out, rc_error *error);
    /* Fails if the array's files have changed. */
    bool (*check)(const rc_chunk_reader *reader, rc_error *error);
    /* The error for rows that cannot be read. */
    void (*blame)(const rc_chunk_reader *reader, int64_t first, int64_t count, const char *reason,
                  rc_error *error);
} rc_chunk_source;

/* Close it after a failure too. Closing fails if `ok` is false, or the file has changed. */
bool rc_chunk_reader_open(rc_chunk_reader *reader, rc_error *error);
bool rc_chunk_reader_close(rc_chunk_reader *reader, bool ok, rc_error *error);

bool rc_chunk_fetch(rc_chunk_reader *reader, int64_t number, rc_stored_chunk *chunk,
                    rc_error *error);
bool rc_chunk_decode(rc_chunk_reader *reader, const rc_stored_chunk *chunk, uint8_t *out,
                     rc_error *error);

/* Names the chunk's rows. Returns false. */
bool rc_chunk_fail(const rc_chunk_reader *reader, int64_t number, const char *reason,
                   rc_error *error);

/* Has the kernel start reading these bytes. */
void rc_bytes_prefetch(int fd, int64_t offset, int64_t size);

/* As rc_bytes_prefetch, for the chunks of these rows. */
void rc_chunks_prefetch(const rc_chunk_reader *reader, int64_t first, int64_t count);

/* On all threads, each with a copy of `closed`. The rows count from `first_row`. */
bool rc_chunks_read_rows(const rc_chunk_reader *closed, int32_t first_row, rc_rows rows,
                         uint8_t *out, rc_error *error);

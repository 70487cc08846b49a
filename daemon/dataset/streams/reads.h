/* Lists of reads, such as the windows of a batch. Each call works on the caller's thread. */
#pragma once

#include "daemon/dataset/streams/stream.h"

typedef struct rc_read {
    const rc_stream *stream;
    rc_rows rows;
    void *out;
    const char *held; /* all rows of the stream, if the caller has them in memory; or NULL */
} rc_read;

static inline size_t rc_read_bytes(const rc_read *read) {
    return (size_t)read->rows.count * rc_row_bytes(&read->stream->view.row);
}

/* As rc_stream_read for each in turn, but neighbours in the list open and check their file once. */
bool rc_reads_do(rc_store *store, const rc_read *reads, size_t count, rc_error *error);

/* Has the kernel start on their bytes, and does not wait for them. Faults are left to the reads. */
void rc_reads_prefetch(rc_store *store, const rc_read *reads, size_t count);

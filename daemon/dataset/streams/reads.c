#include "daemon/dataset/streams/reads.h"

enum { REQUESTS_AT_ONCE = 256 };

/* The container that gives these rows just as they are wanted; or NULL. */
static const rc_container *verbatim_from(const rc_read *read) {
    const rc_view *view = &read->stream->view;
    return read->held || view->array.values || view->cells || view->codec || view->is_planar ||
                   read->stream->timeline.file_rows
               ? NULL
               : view->array.container;
}

/* Takes the reads from `*next` on that this container gives verbatim. */
static bool read_together(rc_store *store, const rc_container *container, const rc_read **next,
                          const rc_read *end, rc_error *error) {
    rc_array_request requests[REQUESTS_AT_ONCE];
    const rc_read *first = *next;
    size_t count = 0;
    for (const rc_read *read = first;
         read < end && count < REQUESTS_AT_ONCE && verbatim_from(read) == container; read++)
        requests[count++] = (rc_array_request){&read->stream->view.array, read->rows, read->out};
    *next += count;
    if (!container->read(store, requests, count, error))
        return false;
    for (const rc_read *read = first; read < *next; read++)
        rc_rows_settle_bools(&read->stream->view.row, read->rows.count, read->out);
    return true;
}

bool rc_reads_do(rc_store *store, const rc_read *reads, size_t count, rc_error *error) {
    bool ok = true;
    for (const rc_read *next = reads, *end = reads + count; ok && next < end;) {
        const rc_container *container = verbatim_from(next);
        if (container) {
            ok = read_together(store, container, &next, end, error);
            continue;
        }
        if (next->held)
            rc_rows_copy(next->held, rc_row_bytes(&next->stream->view.row), next->rows, next->out);
        else
            ok = rc_stream_read(store, next->stream, next->rows, next->out, error);
        next++;
    }
    return ok;
}

void rc_reads_prefetch(rc_store *store, const rc_read *reads, size_t count) {
    for (const rc_read *read = reads; read < reads + count; read++)
        if (!read->held)
            rc_stream_prefetch(store, read->stream, read->rows);
}

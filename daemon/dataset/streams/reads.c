#include "daemon/dataset/streams/reads.h"

#include "daemon/base/file_calls.h"
#include "daemon/containers/chunks/chunks.h"

#include <string.h>
#include <unistd.h>

/* Whether the file has the rows just as they are wanted. */
static bool is_verbatim(const rc_stream *stream) {
    const rc_view *view = &stream->view;
    return view->array.offset >= 0 && !view->cells && !view->codec && !view->is_planar &&
           !stream->timeline.file_rows;
}

static bool shares_file(const rc_read *read, const rc_array *array) {
    const rc_array *own = &read->stream->view.array;
    return !read->held && is_verbatim(read->stream) && own->file == array->file &&
           own->holder == array->holder;
}

/* Takes the reads from `*next` on that share its file. */
static bool read_one_file(const rc_read **next, const rc_read *end, rc_error *error) {
    const rc_array *array = &(*next)->stream->view.array;
    int fd;
    if (!rc_file_open(array->holder, &fd, error))
        return false;
    bool ok = true;
    for (const rc_read *read; ok && (read = *next) < end && shares_file(read, array); ++*next)
        if ((ok = rc_rows_read_from(fd, &read->stream->view.array, read->rows, read->out, error)))
            rc_rows_settle_bools(&read->stream->view.row, read->rows.count, read->out);
    ok = rc_array_check(array, fd, error) && ok;
    close(fd);
    return ok;
}

static void copy_held(const rc_read *read) {
    size_t row_bytes = rc_row_bytes(&read->stream->view.row);
    for (int32_t done = 0, length; done < read->rows.count; done += length) {
        length = rc_rows_run(read->rows, done);
        memcpy((char *)read->out + done * row_bytes,
               read->held + rc_rows_at(read->rows, done) * row_bytes, length * row_bytes);
    }
}

bool rc_reads_do(rc_store *store, const rc_read *reads, size_t count, rc_error *error) {
    bool ok = true;
    for (const rc_read *next = reads, *end = reads + count; ok && next < end;) {
        if (next->held) {
            copy_held(next++);
        } else if (is_verbatim(next->stream)) {
            ok = read_one_file(&next, end, error);
        } else {
            ok = rc_stream_read(store, next->stream, next->rows, next->out, error);
            next++;
        }
    }
    return ok;
}

static void announce(rc_store *store, const rc_read *read) {
    const rc_array *array = &read->stream->view.array;
    RC_FILE_CALL(array->holder->path);
    rc_chunk_reader reader = {.store = store, .array = array, .fd = -1};
    rc_error ignored;
    bool ok = array->chunking ? rc_chunk_reader_open(&reader, store, array, &ignored)
                              : rc_file_open(array->holder, &reader.fd, &ignored);
    for (int32_t done = 0, length; ok && done < read->rows.count; done += length) {
        const rc_timeline *timeline = &read->stream->timeline;
        int64_t first = array->first_row + rc_timeline_row(timeline, rc_rows_at(read->rows, done));
        int64_t row_bytes = (int64_t)rc_row_bytes(&array->row);
        length = timeline->file_rows ? 1 : rc_rows_run(read->rows, done);
        if (array->chunking)
            rc_chunks_prefetch(&reader, first, length);
        else
            rc_bytes_prefetch(reader.fd, array->offset + first * row_bytes, length * row_bytes);
    }
    rc_chunk_reader_close(&reader, ok, &ignored);
}

void rc_reads_prefetch(rc_store *store, const rc_read *reads, size_t count) {
    for (const rc_read *read = reads; read < reads + count; read++)
        if (!read->held &&
            (read->stream->view.array.offset >= 0 || read->stream->view.array.chunking))
            announce(store, read);
}

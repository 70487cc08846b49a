#include "daemon/containers/array.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void rc_array_error(const rc_array *array, rc_error *error, const char *format, ...) {
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    rc_error_set(error, RC_ERROR_DATA, "%s: %s: %s", array->file->path, array->path, message);
}

void rc_rows_error(const rc_array *array, int64_t first, int64_t count, const char *reason,
                   rc_error *error) {
    rc_array_error(array, error, "cannot read rows %" PRId64 " to %" PRId64 ": %s", first,
                   first + count - 1, reason);
}

/* Called after each read, because HDF5 reads what has been cut off a file as zeros. */
bool rc_array_check(const rc_array *array, int fd, rc_error *error) {
    return rc_file_check(array->holder, fd, error) &&
           (array->holder == array->file || rc_file_check(array->file, -1, error));
}

void rc_blobs_free(rc_blobs *blobs) {
    free(blobs->bytes);
    free(blobs->offsets);
    *blobs = (rc_blobs){0};
}

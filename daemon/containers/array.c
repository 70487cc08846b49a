#include "daemon/containers/array.h"

#include "daemon/base/text.h"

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
    return rc_file_check(array->backing, fd, error) &&
           (array->backing == array->file || rc_file_check(array->file, -1, error));
}

bool rc_fields_find(const rc_array *table, rc_fields fields, const char *name, rc_arena *scratch,
                    const rc_field **field, rc_error *error) {
    rc_names names = {0};
    for (size_t i = 0; i < fields.count; i++) {
        *field = &fields.list[i];
        if (name && strcmp(fields.list[i].name, name) == 0)
            return true;
        if (!rc_names_add(&names, fields.list[i].name, scratch, error))
            return false;
    }
    if (names.count == 0)
        return rc_array_fail(table, error, "is a compound table with no numeric field");
    if (!name)
        return rc_array_fail(table, error,
                             "is a compound table; name one field, as in '%s/%s', or several with "
                             "`fields`",
                             table->object, names.names[0]);
    const char *nearest = rc_nearest_word(name, names.names, names.count);
    return nearest ? rc_array_fail(table, error, "has no numeric field '%s'; the nearest is '%s'",
                                   name, nearest)
                   : rc_array_fail(table, error, "has no numeric field '%s'; it has %s", name,
                                   rc_choices_text(names.names, names.count).text);
}

void rc_blobs_free(rc_blobs *blobs) {
    free(blobs->bytes);
    free(blobs->offsets);
    *blobs = (rc_blobs){0};
}

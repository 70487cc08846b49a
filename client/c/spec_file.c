#include "client/c/spec_file.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Untouched pages cost nothing, and a pipe has no size to ask for. */
typedef struct spec_storage {
    char folder[PATH_MAX];
    char text[RC_MAX_SPEC_BYTES + 1];
} spec_storage;

static bool read_file(const char *path, spec_storage *storage, size_t *size, rc_error *error) {
    FILE *file = fopen(path, "re");
    if (file)
        *size = fread(storage->text, 1, sizeof storage->text, file);
    bool ok = (file && !ferror(file)) ||
              rc_fail(error, RC_ERROR_SPEC, "cannot read the spec %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    if (ok && *size >= 4 && memcmp(storage->text, "\x89HDF", 4) == 0)
        return rc_fail(error, RC_ERROR_SPEC,
                       "%s is HDF5 data; give a spec that names it under `data`", path);
    return ok;
}

bool rc_read_spec(const rc_options *options, rc_wire_open *request, void **owned, rc_error *error) {
    spec_storage *storage = *owned = malloc(sizeof *storage);
    if (!storage)
        return rc_fail_memory(error);
    const char *path = options->spec_path;
    size_t size = path ? 0 : strlen(options->spec_text);
    if (path && !read_file(path, storage, &size, error))
        return false;
    request->spec_name = path ? path : "the spec";
    if (size > RC_MAX_SPEC_BYTES)
        return rc_fail(error, RC_ERROR_SPEC, "%s is larger than %d MiB", request->spec_name,
                       RC_MAX_SPEC_BYTES >> 20);
    request->spec = (rc_bytes){path ? storage->text : options->spec_text, (uint32_t)size};

    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path ? path : ".");
    const char *folder = path || !options->base_dir ? dirname(copy) : options->base_dir;
    request->base_dir = realpath(folder, storage->folder);
    return request->base_dir || rc_fail(error, RC_ERROR_SPEC, "cannot find the folder of %s: %s",
                                        request->spec_name, strerror(errno));
}

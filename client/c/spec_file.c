#include "client/c/spec_file.h"

#include "proto/environment.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Untouched pages cost nothing, and a pipe has no size to ask for. */
typedef struct spec_storage {
    char folder[PATH_MAX], home[PATH_MAX];
    char spec[RC_MAX_SPEC_BYTES + 1], stats[RC_MAX_SPEC_BYTES + 1];
} spec_storage;

/* The file at `path`, or else `text`. What is too large is cut to one byte over the limit. */
static bool read_text(const char *what, const char *path, const char *text, char *room,
                      rc_bytes *bytes, rc_error *error) {
    if (!path) {
        *bytes = (rc_bytes){text, (uint32_t)strnlen(text, RC_MAX_SPEC_BYTES + 1)};
        return true;
    }
    FILE *file = fopen(path, "re");
    *bytes = (rc_bytes){room, file ? (uint32_t)fread(room, 1, RC_MAX_SPEC_BYTES + 1, file) : 0};
    bool ok = (file && !ferror(file)) ||
              rc_fail(error, RC_ERROR_SPEC, "cannot read %s %s: %s", what, path, strerror(errno));
    if (file)
        fclose(file);
    return ok;
}

static bool read_spec(const rc_options *options, spec_storage *storage, rc_wire_open *request,
                      rc_error *error) {
    const char *path = options->spec_path;
    request->spec_name = path ? path : "the spec";
    if (!read_text("the spec", path, options->spec_text, storage->spec, &request->spec, error))
        return false;
    if (path && request->spec.size >= 4 && memcmp(storage->spec, "\x89HDF", 4) == 0)
        return rc_fail(error, RC_ERROR_SPEC,
                       "%s is HDF5 data; give a spec that names it under `data`", path);
    return request->spec.size <= RC_MAX_SPEC_BYTES ||
           rc_fail(error, RC_ERROR_SPEC, "%s is larger than %d MiB", request->spec_name,
                   RC_MAX_SPEC_BYTES >> 20);
}

static bool read_stats(const rc_options *options, spec_storage *storage, rc_wire_open *request,
                       rc_error *error) {
    const char *path = options->stats_path, *name = path ? path : "the text of the statistics";
    if (!path && !options->stats_text)
        return true;
    if (!read_text("the statistics", path, options->stats_text, storage->stats, &request->stats,
                   error))
        return false;
    if (request->stats.size == 0)
        return rc_fail(error, RC_ERROR_SPEC, "%s is empty", name);
    return request->spec.size + request->stats.size <= RC_MAX_SPEC_BYTES ||
           rc_fail(error, RC_ERROR_SPEC,
                   "%s and the spec are larger than %d MiB; name a file as the spec's `stats`",
                   name, RC_MAX_SPEC_BYTES >> 20);
}

static bool find_folders(const rc_options *options, spec_storage *storage, rc_wire_open *request,
                         rc_error *error) {
    const char *path = options->spec_path, *home = rc_getenv("HOME", NULL);
    request->home = !home || *home == '/' ? home : realpath(home, storage->home);
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path ? path : ".");
    const char *folder = path || !options->base_dir ? dirname(copy) : options->base_dir;
    request->base_dir = realpath(folder, storage->folder);
    return request->base_dir || rc_fail(error, RC_ERROR_SPEC, "cannot find the folder of %s: %s",
                                        request->spec_name, strerror(errno));
}

bool rc_read_spec(const rc_options *options, rc_wire_open *request, void **owned, rc_error *error) {
    spec_storage *storage = *owned = malloc(sizeof *storage);
    if (!storage)
        return rc_fail_memory(error);
    return read_spec(options, storage, request, error) &&
           read_stats(options, storage, request, error) &&
           find_folders(options, storage, request, error);
}

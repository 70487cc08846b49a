#include "daemon/containers/container.h"

#include "daemon/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

enum { DIGESTED_BYTES = 256 << 10 };

/* The length of the path before the container's manifest and its slash; or 0. */
static size_t folder_length(const rc_container *container, const char *path) {
    size_t length = strlen(path), own = container->manifest ? strlen(container->manifest) : length;
    return own < length && path[length - own - 1] == '/' &&
                   strcmp(path + length - own, container->manifest) == 0
               ? length - own - 1
               : 0;
}

static const rc_container *probe(const char *path) {
    const rc_container *const *each = rc_containers;
    while (*each && !folder_length(*each, path) &&
           !((*each)->endings && rc_has_ending(path, (*each)->endings)))
        each++;
    return *each;
}

const rc_container *rc_container_of(const rc_file *file) {
    const rc_container *container = probe(file->path);
    return container ? container : rc_containers[0];
}

static bool is_claimed(const char *path) {
    return probe(path) != NULL;
}

static bool make_rules(rc_arena *arena, rc_search_rules *rules, rc_error *error) {
    *rules = (rc_search_rules){is_claimed, .title = ""};
    for (const rc_container *const *each = rc_containers; *each; each++) {
        rules->title = rc_arena_format(arena, "%s%s%s", rules->title,
                                       *rules->title ? ", and no " : "", (*each)->title);
        if (!rules->title)
            return rc_fail_memory(error);
        if ((*each)->manifest && !rc_names_add(&rules->manifests, (*each)->manifest, arena, error))
            return false;
    }
    return true;
}

bool rc_files_find(const char *base_dir, const char *home, const char *pattern, rc_arena *arena,
                   rc_file_list *list, rc_error *error) {
    rc_search_rules rules;
    return make_rules(arena, &rules, error) &&
           rc_search(&rules, base_dir, home, pattern, arena, list, error);
}

bool rc_files_other(const char *top, rc_arena *arena, rc_names *paths, rc_error *error) {
    rc_search_rules rules;
    return make_rules(arena, &rules, error) && rc_search_others(&rules, top, arena, paths, error);
}

const char *rc_location_name(const rc_location *location, const char *file, rc_arena *arena) {
    if (location->name)
        return location->name;
    size_t folder = folder_length(rc_container_of(&(rc_file){.path = file}), file);
    size_t length = folder ? folder : (size_t)(rc_path_ending(file) - file);
    return rc_arena_format(arena, "%.*s", (int)length, file);
}

bool rc_input_describe(const rc_input *input, const rc_location *location, rc_metadata *metadata,
                       rc_error *error) {
    const rc_container *container = rc_container_of(input->file);
    *metadata = location->inherited ? *location->inherited : (rc_metadata){0};
    return !container->describe || container->describe(input, location, metadata, error);
}

bool rc_input_attribute(const rc_input *input, const rc_location *location, const char *name,
                        const char **text, rc_error *error) {
    const rc_container *container = rc_container_of(input->file);
    *text = NULL;
    return !container->attribute || container->attribute(input, location, name, text, error);
}

bool rc_input_digest(const rc_input *input, const char *path, const char **digest,
                     rc_error *error) {
    rc_array array;
    const char *field;
    *digest = NULL;
    if (!rc_container_of(input->file)
             ->locate(input, &RC_WHOLE_FILE, &(rc_source_spec){.path = path}, &array, &field,
                      error))
        return error->status == RC_ERROR_DATA;
    size_t row_bytes =
        array.fault || array.holds != RC_HOLDS_NUMBERS ? 0 : rc_row_bytes(&array.row);
    size_t count = row_bytes ? MIN((size_t)array.rows, DIGESTED_BYTES / row_bytes) : 0;
    if (count < 2)
        return true;
    char *rows = malloc(count * row_bytes);
    bool ok =
        rows ? rc_array_read(input->store, &array, (rc_rows){NULL, 0, (int32_t)count}, rows, error)
             : rc_fail_memory(error);
    if (ok && memcmp(rows, rows + row_bytes, (count - 1) * row_bytes) != 0)
        ok = (*digest = rc_arena_format(input->arena, "%016" PRIx64,
                                        XXH3_64bits(rows, count * row_bytes))) ||
             rc_fail_memory(error);
    free(rows);
    return ok || error->status == RC_ERROR_DATA;
}

bool rc_input_is_empty(const rc_input *input, const rc_location *location) {
    const rc_container *container = rc_container_of(input->file);
    return container->is_empty && container->is_empty(input, location);
}

void rc_source_close(const rc_file *file) {
    const rc_container *container = rc_container_of(file);
    if (container->close)
        container->close(file);
}

bool rc_array_read(rc_store *store, const rc_array *array, rc_rows rows, void *out,
                   rc_error *error) {
    if (!array->values)
        return array->container->read(store, &(rc_array_request){array, rows, out}, 1, error);
    rc_rows_copy(array->values, rc_row_bytes(&array->row), rows, out);
    return true;
}

/* Linked into a daemon in place of containers/table.c: a second format, which takes one file and
 * one row. A source is a folder. Its episodes share their files, and each spans several:
 *
 *   toy.json   {"hz": 10, "header": 16, "lengths": [7, 9], "widths": {"state": 3, "force": 1}}
 *   state      `header` bytes, and then the float32 rows of all episodes
 *   force.at   the same, with a stamp in seconds for each row of `force`, if "widths" names it */
#include "daemon/containers/hdf5/container.h"
#include "daemon/files/access_log.h"

#include "daemon/base/text.h"

#include <jansson.h>
#include <unistd.h>

typedef struct locator {
    int64_t header;
} locator;

static json_t *load(const rc_input *input, rc_error *error) {
    json_t *manifest = json_load_file(input->file->path, 0, NULL);
    if (!manifest)
        rc_error_set(error, RC_ERROR_DATA, "%s is no JSON", input->file->path);
    return manifest;
}

static bool episodes(const rc_input *input, rc_episode_query query, rc_episode_list *list,
                     rc_error *error) {
    (void)query;
    json_t *manifest = load(input, error), *lengths = json_object_get(manifest, "lengths");
    size_t count = json_array_size(lengths);
    rc_location *all = rc_arena_array(input->arena, count, sizeof *all);
    rc_metadata *stated = rc_arena_array(input->arena, 1, sizeof *stated);
    bool ok = manifest && ((all && stated) || rc_fail_memory(error));
    int32_t rows = 0;
    for (size_t i = 0; ok && i < count; i++) {
        stated->hz = json_number_value(json_object_get(manifest, "hz"));
        all[i] = (rc_location){"",
                               "",
                               rc_arena_format(input->arena, "take_%zu", i),
                               "lengths",
                               rows,
                               (int32_t)json_integer_value(json_array_get(lengths, i)),
                               .inherited = stated};
        rows += all[i].rows;
    }
    for (size_t i = 0; ok && i < count; i++)
        all[i].all_rows = rows;
    *list = (rc_episode_list){all, .count = count};
    json_decref(manifest);
    return ok;
}

static bool open_array(const rc_input *input, const json_t *manifest, const char *name,
                       rc_array *array, rc_error *error) {
    const json_t *widths = json_object_get(manifest, "widths");
    int64_t width = json_integer_value(json_object_get(widths, name));
    const char *own = input->file->path;
    const char *path =
        rc_arena_format(input->arena, "%.*s%s", (int)(rc_last_part(own) - own), own, name);
    const char *stamps = rc_arena_format(input->arena, "%s.at", name);
    locator *where = rc_arena_array(input->arena, 1, sizeof *where);
    rc_time_spec *time = rc_arena_array(input->arena, 1, sizeof *time);
    if (!path || !stamps || !where || !time)
        return rc_fail_memory(error);
    where->header = json_integer_value(json_object_get(manifest, "header"));
    time->path = stamps;
    *array = (rc_array){.container = rc_container_of(input->file),
                        .locator = where,
                        .file = input->file,
                        .path = rc_last_part(path),
                        .object = rc_last_part(path),
                        .row = {RC_FLOAT32, 1, {width}, width},
                        .read_bytes = 1 << 16,
                        .time = json_object_get(widths, stamps) ? time : NULL};
    if (width < 1)
        return rc_array_fail(array, error, "is no toy array");
    if (!rc_file_stat(path, input->arena, &array->backing, error))
        return false;
    rc_access_log_add(array->backing, true);
    array->rows =
        (int32_t)((array->backing->version.size - where->header) / rc_row_bytes(&array->row));
    return true;
}

static bool arrays(const rc_input *input, const rc_episode_list *list, size_t index,
                   rc_contents *contents, rc_error *error) {
    (void)list, (void)index;
    json_t *manifest = load(input, error), *widths = json_object_get(manifest, "widths");
    *contents = (rc_contents){
        .entries = rc_arena_array(input->arena, json_object_size(widths), sizeof(rc_entry))};
    bool ok = manifest && (contents->entries || rc_fail_memory(error));
    for (void *at = json_object_iter(widths); ok && at; at = json_object_iter_next(widths, at)) {
        rc_entry *entry = &contents->entries[contents->count++];
        ok = open_array(input, manifest, json_object_iter_key(at), &entry->array, error);
        entry->name = entry->array.path;
    }
    json_decref(manifest);
    return ok;
}

static bool locate(const rc_input *input, const rc_location *location, const rc_source_spec *source,
                   rc_array *array, const char **field, rc_error *error) {
    json_t *manifest = load(input, error);
    bool ok = manifest && open_array(input, manifest, source->path, array, error) &&
              rc_location_narrow(location, array, error);
    *field = NULL;
    json_decref(manifest);
    return ok;
}

static void pack(rc_packer *p, rc_array *array) {
    locator *where = rc_pack_room(p, array->locator, 1, sizeof *where, 1);
    array->locator = where;
    if (where)
        RC_PACK(p, where->header, 0, INT32_MAX);
    rc_pack_require(p, array->holds == RC_HOLDS_NUMBERS);
}

static void identify(const rc_array *array, rc_identity *identity) {
    rc_identity_add(identity, array->locator, sizeof(locator));
}

static bool read_one(const rc_array_request *request, rc_error *error) {
    const rc_array *array = request->array;
    int64_t size = (int64_t)rc_row_bytes(&array->row);
    int64_t start = ((const locator *)array->locator)->header + array->first_row * size;
    const char *fault = NULL;
    int fd;
    if (!rc_file_open(array->backing, &fd, error))
        return false;
    for (int32_t i = 0; !fault && i < request->rows.count; i++)
        fault = rc_file_read(array->backing->path, fd, (char *)request->out + i * size,
                             (size_t)size, start + rc_rows_at(request->rows, i) * size);
    bool ok = rc_file_check(array->backing, fd, error) &&
              (!fault || rc_array_fail(array, error, "%s", fault));
    close(fd);
    return ok;
}

static bool read_rows(rc_store *store, const rc_array_request *requests, size_t count,
                      rc_error *error) {
    (void)store;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_one(&requests[i], error);
    return ok;
}

static const rc_container toy = {.title = "toy folder",
                                 .manifest = "toy.json",
                                 .episodes = episodes,
                                 .arrays = arrays,
                                 .locate = locate,
                                 .pack = pack,
                                 .identify = identify,
                                 .read = read_rows};

const rc_container *const rc_containers[] = {&rc_hdf5_container, &toy, NULL};

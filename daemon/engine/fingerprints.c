#include "daemon/engine/fingerprints.h"

#include "daemon/base/file_calls.h"
#include "daemon/base/identity.h"

#include <string.h>

/* Neighbours of one name, such as a file's episodes, share an entry. */
static bool add(rc_feed *feed, const char *name, const void *data, size_t size) {
    rc_wire_opened *list = &feed->description;
    if (list->input_count == 0 || strcmp(list->inputs[list->input_count - 1].name, name) != 0) {
        list->inputs =
            rc_arena_grow(&feed->arena, list->inputs, list->input_count, sizeof *list->inputs);
        if (!list->inputs)
            return false;
        list->inputs[list->input_count++] = (rc_wire_fingerprint){name, 0};
    }
    rc_wire_fingerprint *input = &list->inputs[list->input_count - 1];
    rc_identity identity = {.low = input->hash};
    rc_identity_add(&identity, data, size);
    input->hash = identity.low;
    return true;
}

static bool add_file(rc_feed *feed, const rc_file *file) {
    uint64_t version = rc_file_hash(file, 0);
    return add(feed, file->path, &version, sizeof version);
}

static bool add_data_files(rc_feed *feed) {
    const rc_index *index = &feed->index;
    bool ok = true;
    for (int32_t i = 0; ok && i < index->episode_count; i++)
        ok = add_file(feed, index->episodes[i].file);
    for (size_t i = 0; ok && i < index->linked.count; i++)
        ok = add_file(feed, &index->linked.list[i]);
    return ok;
}

static bool add_op_files(rc_feed *feed, const rc_op_chain *chain) {
    bool ok = true;
    for (int32_t i = 0; i < chain->count; i++)
        for (int which = 0; ok && which < RC_ARRAY_COUNT; which++)
            if (chain->links[i].arrays[which])
                ok = add_file(feed, chain->links[i].arrays[which]->array.file);
    return ok;
}

/* By their values. Each output that has programs has one for each entry of `data`. */
static bool add_statistics(rc_feed *feed) {
    const rc_spec *spec = &feed->spec;
    const rc_recipe *recipe = &feed->schema.recipe;
    bool ok = true;
    for (int32_t i = 0; ok && i < recipe->program_count; i++) {
        const rc_program *program = &recipe->programs[i];
        const char *own = spec->items[i % spec->item_count].stats;
        const char *file = own ? own : spec->stats;
        if (program->scales)
            ok = add(feed, file ? file : "a measured statistic", program->scales,
                     (size_t)rc_program_scale_count(program) * sizeof *program->scales);
    }
    return ok;
}

/* Devices and decoders differ only in how they round ops and JPEGs. */
static bool add_hardware(rc_feed *feed) {
    const rc_backend *device = feed->engine->device.backend;
    const char *model = device->is_gpu ? device->name : "CPU";
    const rc_decoder *decoder = feed->frames.passes.decoder;
    return (!feed->ops.jobs || add(feed, "the device that runs the ops", model, strlen(model))) &&
           /* A reason may follow the comma. */
           (!decoder || add(feed, "the JPEG decoder", decoder->name, strcspn(decoder->name, ",")));
}

/* The data come first, since a change there changes the measured statistics too. */
bool rc_feed_list_fingerprints(rc_feed *feed, rc_error *error) {
    bool ok = add_data_files(feed);
    for (int32_t i = 0; ok && i < feed->ops.chain_count; i++)
        ok = add_op_files(feed, &feed->ops.chains[i]);
    return (ok && add_statistics(feed) && add_hardware(feed)) || rc_fail_memory(error);
}

typedef struct path_list {
    rc_feed *feed;
    bool shares_mounts; /* with the client */
} path_list;

/* With the same mounts, only these lead through a process's own folder or descriptors. */
static bool depends_on_process(const char *path) {
    return *path != '/' || strncmp(path, "/proc/", 6) == 0 || strncmp(path, "/dev/", 5) == 0;
}

static bool add_path(path_list list, const char *path) {
    if (!path || (list.shares_mounts && !depends_on_process(path)))
        return path != NULL;
    RC_FILE_CALL(path);
    rc_wire_opened *to = &list.feed->description;
    to->paths = rc_arena_grow(&list.feed->arena, to->paths, to->path_count, sizeof *to->paths);
    if (to->paths)
        to->paths[to->path_count++] = (rc_wire_fingerprint){path, rc_fs_view_hash_path(path)};
    return to->paths != NULL;
}

static bool add_paths(path_list list, rc_files files) {
    bool ok = true;
    for (size_t i = 0; ok && i < files.count; i++)
        ok = add_path(list, files.list[i].path);
    return ok;
}

/* The client may have more files in a folder that is empty here. A saved index lists no folders. */
static bool add_folders(path_list list, const rc_item_spec *item, rc_error *error) {
    const rc_spec *spec = &list.feed->spec;
    rc_file_list found;
    if (!rc_files_find(spec->base_dir, spec->home, item->path, &list.feed->arena, &found, error))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < found.visited.count; i++)
        ok = add_path(list, found.visited.names[i]);
    return ok || rc_fail_memory(error);
}

static bool add_named_files(path_list list) {
    rc_feed *feed = list.feed;
    const rc_spec *spec = &feed->spec;
    bool ok = true;
    for (int32_t i = 0; ok && !spec->stats_text && i <= spec->item_count; i++) {
        const char *name = i < spec->item_count ? spec->items[i].stats : spec->stats;
        ok = !name ||
             add_path(list, rc_path_resolve(spec->base_dir, spec->home, name, &feed->arena));
    }
    for (int32_t chain = 0; chain < feed->ops.chain_count; chain++)
        for (int32_t i = 0; i < feed->ops.chains[chain].count; i++)
            for (int which = 0; ok && which < RC_ARRAY_COUNT; which++) {
                const rc_view *view = feed->ops.chains[chain].links[i].arrays[which];
                ok = !view || add_path(list, view->array.file->path);
            }
    return ok;
}

bool rc_feed_list_paths(rc_feed *feed, const rc_wire_open *request, rc_error *error) {
    if (!request->release || !request->token)
        return true;
    const rc_index *index = &feed->index;
    rc_fs_view own = rc_fs_view_own();
    if (own.prefixes != request->view.prefixes && index->linked.count + index->missed.count > 0)
        return rc_fail(error, RC_ERROR_DATA,
                       "the data has a link to %s, and HDF5_EXT_PREFIX or HDF5_VDS_PREFIX differs "
                       "between this process and the daemon; give both the same",
                       (index->linked.count ? index->linked : index->missed).list->path);
    path_list list = {feed, rc_fs_view_shares_mounts(own, request->view)};
    if (!(add_paths(list, index->listed) && add_paths(list, index->linked) &&
          add_paths(list, index->missed) && add_named_files(list)))
        return rc_fail_memory(error);
    bool ok = true;
    for (int32_t i = 0; ok && !list.shares_mounts && i < feed->spec.item_count; i++)
        ok = add_folders(list, &feed->spec.items[i], error);
    return ok;
}

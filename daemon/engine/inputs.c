#include "daemon/engine/inputs.h"

#include "daemon/base/identity.h"
#include "daemon/engine/feed_parts.h"

#include <string.h>

/* Neighbours of one name, such as a file's episodes, share an entry. */
static bool add(rc_feed *feed, const char *name, const void *data, size_t size) {
    rc_wire_opened *list = &feed->description;
    if (list->input_count == 0 || strcmp(list->inputs[list->input_count - 1].name, name) != 0) {
        list->inputs =
            rc_arena_grow(&feed->arena, list->inputs, list->input_count, sizeof *list->inputs);
        if (!list->inputs)
            return false;
        list->inputs[list->input_count++] = (rc_wire_input){name, 0};
    }
    rc_wire_input *input = &list->inputs[list->input_count - 1];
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

/* By their values. Each output that has forms has one for each entry of `data`. */
static bool add_statistics(rc_feed *feed) {
    const rc_spec *spec = &feed->spec;
    const rc_recipe *recipe = &feed->schema.recipe;
    bool ok = true;
    for (int32_t i = 0; ok && i < recipe->form_count; i++) {
        const rc_form *form = &recipe->forms[i];
        const char *own = spec->items[i % spec->item_count].stats;
        const char *file = own ? own : spec->stats;
        if (form->scales)
            ok = add(feed, file ? file : "a measured statistic", form->scales,
                     (size_t)form->columns * sizeof *form->scales);
    }
    return ok;
}

/* Devices and decoders differ only in how they round ops and JPEGs. */
static bool add_hardware(rc_feed *feed) {
    const rc_backend *device = feed->engine->device.backend;
    const char *model = device->is_gpu ? device->name : "CPU";
    const rc_decoder *decoder = feed->frames.rounds.decoder;
    return (!feed->ops.jobs || add(feed, "the device that runs the ops", model, strlen(model))) &&
           /* A reason may follow the comma. */
           (!decoder || add(feed, "the JPEG decoder", decoder->name, strcspn(decoder->name, ",")));
}

/* The data come first, since a change there changes the measured statistics too. */
bool rc_feed_list_inputs(rc_feed *feed, rc_error *error) {
    bool ok = add_data_files(feed);
    for (int32_t i = 0; ok && i < feed->ops.chain_count; i++)
        ok = add_op_files(feed, &feed->ops.chains[i]);
    return (ok && add_statistics(feed) && add_hardware(feed)) || rc_fail_memory(error);
}

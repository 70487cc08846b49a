#include "daemon/resample/dataset_list.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"
#include "daemon/containers/layouts/conventions.h"
#include "daemon/dataset/streams/view.h"

#include <stdlib.h>
#include <string.h>

typedef struct rc_surveyed_name {
    const char *name;
    int seen, fitted;
    int32_t rows, episode_rows; /* where it was first seen */
    bool has_rows;              /* more than one, in some episode */
    bool varies, episodes_vary;
} surveyed_name;

typedef struct list_reader {
    const rc_tree *tree;
    const rc_location *location;
    rc_dataset_list *datasets;
} list_reader;

static surveyed_name *find_name(const rc_length_survey *survey, const char *name) {
    for (size_t i = 0; i < survey->count; i++)
        if (strcmp(survey->names[i].name, name) == 0)
            return &survey->names[i];
    return NULL;
}

bool rc_length_survey_add(rc_length_survey *survey, const rc_dataset_list *datasets,
                          rc_arena *arena, rc_error *error) {
    survey->has_actions |= datasets->has_actions;
    for (const rc_input_dataset *d = datasets->list; d < datasets->list + datasets->count; d++) {
        surveyed_name *own = find_name(survey, d->entry->name);
        if (!own) {
            const char *name = rc_arena_format(arena, "%s", d->entry->name);
            surveyed_name *names = rc_arena_grow(arena, survey->names, survey->count, sizeof *own);
            if (!name || !names)
                return rc_fail_memory(error);
            survey->names = names;
            own = &names[survey->count++];
            *own = (surveyed_name){name, .rows = d->entry->array.rows,
                                   .episode_rows = datasets->principal->entry->array.rows};
        }
        own->varies |= d->entry->array.rows != own->rows;
        own->episodes_vary |= datasets->principal->entry->array.rows != own->episode_rows;
        own->seen++;
        own->fitted += d->fits;
        own->has_rows |= d->entry->array.rows > 1;
    }
    return true;
}

const rc_input_dataset *rc_dataset_list_find(const rc_dataset_list *datasets, const char *name) {
    for (size_t i = 0; i < datasets->count; i++)
        if (strcmp(datasets->list[i].entry->name, name) == 0)
            return &datasets->list[i];
    return NULL;
}

/* Gives NULL for an attribute. */
static bool find_dataset(const list_reader *r, const char *path, rc_input_dataset **dataset,
                         const char **field, rc_error *error) {
    rc_address address;
    if (!rc_location_find(r->tree, r->location, path, &address, error))
        return false;
    *dataset = NULL;
    *field = address.field;
    for (size_t i = 0; !address.attribute && i < r->datasets->count; i++)
        if (strcmp(r->datasets->list[i].entry->array.object, address.object) == 0)
            *dataset = &r->datasets->list[i];
    return *dataset || address.attribute ||
           rc_fail(error, RC_ERROR_DATA,
                   "%s: %s is not where '%s' should lie; spell it as `inspect` does",
                   r->tree->file->path, address.object, path);
}

static bool add_clock(const list_reader *r, const rc_time_spec *time, const rc_stream_spec *timed,
                      rc_error *error) {
    const char *paths[] = {time->path, time->nanos}, *field;
    for (int i = 0; i < 2 && paths[i]; i++) {
        rc_input_dataset *dataset;
        if (!find_dataset(r, paths[i], &dataset, &field, error))
            return false;
        if (!dataset)
            return rc_fail(error, RC_ERROR_DATA,
                           "%s: the stamps %s are an attribute, which cannot be resampled",
                           r->tree->file->path, paths[i]);
        dataset->is_named = true;
        dataset->time = dataset->time ? dataset->time : time;
        if (!dataset->timed && dataset->time == time)
            dataset->timed = timed;
        if (!timed && i == 0)
            r->datasets->principal = dataset;
    }
    return true;
}

static bool add_stream(const list_reader *r, const rc_item_spec *item, const rc_stream_spec *spec,
                       bool is_described, rc_error *error) {
    rc_dataset_list *datasets = r->datasets;
    rc_input_dataset *dataset;
    const char *field;
    if (!find_dataset(r, spec->source.path, &dataset, &field, error))
        return false;
    if (dataset && dataset->is_mask)
        return true;
    if (!dataset || spec->source.constant != RC_CONSTANT_DEFAULT) {
        if (dataset)
            dataset->is_constant |= spec->source.constant == RC_CONSTANT_WHOLE;
        return true;
    }
    dataset->is_named = true;
    if (!datasets->principal && !spec->clock.time && spec->clock.hz == item->clock.hz)
        datasets->principal = dataset;
    if (!is_described)
        return true;
    dataset->is_described = true;
    dataset->declares_interp |= spec->interp >= 0;
    datasets->descriptions[datasets->description_count++] = (rc_description){spec, dataset, field};
    return !spec->clock.time || add_clock(r, spec->clock.time, spec, error);
}

static bool add_named(const list_reader *r, const rc_spec *spec, const rc_item_spec *item,
                      rc_error *error) {
    bool ok = !item->clock.time || add_clock(r, item->clock.time, NULL, error);
    for (size_t i = 0; ok && i < item->described_count; i++)
        ok = add_stream(r, item, &item->described[i], true, error);
    for (int32_t i = 0; ok && i < spec->stream_count; i++)
        ok = add_stream(r, item, &item->streams[i], false, error);
    return ok;
}

/* As `resample` writes them. They follow their dataset, be that a stream or not. */
static void find_masks(rc_dataset_list *datasets) {
    for (rc_input_dataset *d = datasets->list; d < datasets->list + datasets->count; d++) {
        const rc_array *own = &d->entry->array;
        const char *name = d->entry->name;
        size_t length = strlen(name) - strlen(RC_MASK_SUFFIX);
        if (own->fault || own->row.dtype != RC_BOOL || own->row.rank != 0 ||
            strlen(name) <= strlen(RC_MASK_SUFFIX) || strcmp(name + length, RC_MASK_SUFFIX) != 0)
            continue;
        for (rc_input_dataset *other = datasets->list; other < datasets->list + datasets->count;
             other++)
            if (strlen(other->entry->name) == length &&
                strncmp(other->entry->name, name, length) == 0 && !other->is_mask &&
                other->entry->array.rows == own->rows) {
                other->mask = d;
                d->is_mask = true;
            }
    }
}

/* The actions give the length that files state, so they lead wherever they are about as long. */
static bool choose_principal(rc_arena *arena, rc_dataset_list *datasets, rc_error *error) {
    rc_contents eligible = {.entries = rc_arena_array(arena, datasets->count, sizeof(rc_entry))};
    if (!eligible.entries)
        return rc_fail_memory(error);
    for (const rc_input_dataset *d = datasets->list; d < datasets->list + datasets->count; d++)
        if (!d->is_constant && !d->is_mask)
            eligible.entries[eligible.count++] = *d->entry;
    const rc_entry *likely = rc_contents_principal(&eligible);
    if (likely && (!datasets->principal ||
                   abs(datasets->principal->entry->array.rows - likely->array.rows) <= 1))
        datasets->principal = rc_dataset_list_find(datasets, likely->name);
    return true;
}

static bool is_stream(const rc_input_dataset *dataset, const surveyed_name *own) {
    if (dataset->is_mask)
        return false;
    if (dataset->is_named || dataset->is_constant || dataset->entry->array.is_single)
        return dataset->is_named;
    if (rc_role_of(dataset->entry->name) == RC_ROLE_ACROSS && dataset->entry->array.row.rank == 1)
        return false;
    if (own && own->varies && own->fitted > 0 && dataset->entry->array.rows >= RC_TELLING_ROWS)
        return true;
    /* A tie goes to the stream, which is then an error where it does not fit. */
    return !own            ? dataset->fits
           : own->has_rows ? 2 * own->fitted >= own->seen
                           : own->fitted == own->seen;
}

bool rc_dataset_list_read(const rc_tree *tree, const rc_job *job, const rc_item_spec *item,
                          const rc_layout_spec *layout, const rc_location *location,
                          const rc_contents *contents, const rc_length_survey *survey,
                          rc_dataset_list *datasets, rc_error *error) {
    *datasets = (rc_dataset_list){
        .contents = *contents,
        .list = rc_arena_array(tree->arena, contents->count, sizeof(rc_input_dataset)),
        .count = contents->count,
        .descriptions = rc_arena_array(tree->arena, item->described_count, sizeof(rc_description))};
    if (!datasets->list || !datasets->descriptions)
        return rc_fail_memory(error);
    bool lists = rc_layout_lists_episodes(layout->kind);
    for (size_t i = 0; i < contents->count; i++) {
        const rc_entry *entry = &contents->entries[i];
        datasets->has_actions |= strcasestr(entry->name, "action") != NULL;
        datasets->list[i] = (rc_input_dataset){
            .entry = entry,
            .is_constant = rc_job_copies(job, entry->name) ||
                           (lists && strcmp(entry->name, layout->paths[0]) == 0)};
    }
    find_masks(datasets);
    if (!add_named(&(list_reader){tree, location, datasets}, job->spec, item, error))
        return false;
    if (!choose_principal(tree->arena, datasets, error))
        return false;
    if (!datasets->principal)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s has no dataset with rows", tree->file->path,
                       location->name ? location->name : "the file");
    int32_t rows = location->divider ? location->all_rows : datasets->principal->entry->array.rows;
    for (rc_input_dataset *d = datasets->list; d < datasets->list + datasets->count; d++) {
        int32_t own = d->entry->array.rows;
        d->fits = own > 0 && (location->divider ? own == rows : abs(own - rows) <= 1);
        const surveyed_name *counted = find_name(survey, d->entry->name);
        d->is_stream = is_stream(d, counted);
        d->varies = counted && counted->varies;
        d->stays = counted && counted->episodes_vary && !counted->varies;
    }
    return true;
}

static bool names_stamps(const char *path) {
    return rc_name_is_clock(path) || strcasestr(rc_last_part(path), "stamp");
}

static bool has_stamps(const rc_tree *tree, const rc_contents *contents, const rc_entry *entry) {
    rc_fields fields = {0};
    rc_error ignored;
    if (entry->array.holds == RC_HOLDS_TABLE)
        rc_array_fields(tree, &entry->array, &fields, &ignored);
    bool has = false;
    for (size_t i = 0; i < fields.count; i++)
        has |= names_stamps(fields.list[i].name);
    for (const rc_entry *e = contents->entries; e < contents->entries + contents->count; e++)
        has |= e->array.rows == entry->array.rows && names_stamps(e->name);
    return has;
}

static bool holds_frames(const rc_tree *tree, const rc_array *array) {
    rc_view view = {.array = *array, .row = array->row};
    rc_error ignored;
    if (!array->fault && array->holds != RC_HOLDS_TABLE)
        rc_view_find_codec(tree->store, &view, &ignored);
    return view.codec || (array->holds == RC_HOLDS_NUMBERS && rc_row_is_image(&array->row));
}

static const char *sign_of_a_stream(const rc_tree *tree, const rc_contents *contents,
                                    const rc_entry *entry, const rc_input_dataset *dataset,
                                    int32_t rows) {
    const rc_array *array = &entry->array;
    if (array->rows < 2 || (dataset && dataset->is_constant))
        return NULL;
    if (rc_names_actions(entry->name))
        return "it holds actions";
    if (array->rows < RC_TELLING_ROWS || (dataset && dataset->stays))
        return NULL;
    return dataset && dataset->varies          ? "its length differs between episodes"
           : holds_frames(tree, array)         ? "it holds frames"
           : has_stamps(tree, contents, entry) ? "it has stamps"
           : dataset && abs(array->rows - rows) <= rows / RC_TELLING_ROWS ? "it is nearly as long"
                                                                          : NULL;
}

bool rc_refuse_hidden_stream(const rc_tree *tree, const rc_contents *contents,
                             const rc_entry *entry, const rc_input_dataset *dataset, int32_t rows,
                             rc_error *error) {
    const char *sign = sign_of_a_stream(tree, contents, entry, dataset, rows);
    if (sign && !dataset)
        return rc_array_fail(
            &entry->array, error,
            "lies in no episode, yet %s; give a spec a `layout` that takes it in, or "
            "leave it as it is with --copy '%s'",
            sign, entry->name);
    return !sign ||
           rc_array_fail(&entry->array, error,
                         "has %d rows beside %d, yet %s; give it a clock of its own in a spec, or "
                         "leave it as it is with --copy '%s'",
                         entry->array.rows, rows, sign, entry->name);
}

bool rc_datasets_are_alike(const rc_input_dataset *dataset, const rc_input_dataset *partner) {
    const rc_array *own = &dataset->entry->array, *other = &partner->entry->array;
    rc_dtype a = own->row.dtype, b = other->row.dtype;
    bool narrows =
        rc_dtype_is_float(a) && rc_dtype_is_float(b) && rc_dtype_size(a) != rc_dtype_size(b);
    return own->holds == RC_HOLDS_NUMBERS && other->holds == own->holds && !own->fault &&
           !other->fault && (a == b || narrows) && rc_row_same_shape(&own->row, &other->row);
}

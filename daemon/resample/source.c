#include "daemon/resample/source.h"

#include "daemon/base/text.h"
#include "daemon/containers/hdf5/array.h"

#include <string.h>

enum { COUNTED_EPISODES = 16 };

/* Those that the spec names, with room for one more. */
static rc_stream_spec *list_streams(const rc_source_file *source, size_t *count) {
    const rc_item_spec *item = source->item;
    size_t used = (size_t)source->job->spec->stream_count;
    rc_stream_spec *streams =
        rc_arena_array(source->tree.arena, used + item->described_count + 1, sizeof *streams);
    *count = 0;
    for (size_t i = 0; streams && i < used + item->described_count; i++) {
        streams[*count] = i < used ? item->streams[i] : item->described[i - used];
        *count += rc_source_has_clock(&streams[*count].source);
    }
    return streams;
}

static bool find_layout(rc_source_file *source, rc_error *error) {
    const rc_item_spec *item = source->item;
    size_t count;
    rc_stream_spec *streams = list_streams(source, &count);
    if (!streams)
        return rc_fail_memory(error);
    if (item->clock.time)
        streams[count++] = rc_plain_stream(item->clock.time->path, item->line);
    return count ? rc_layout_of_streams(&source->tree, &source->layout, streams, count,
                                        &source->locations, error)
                 : rc_layout_episodes(&source->tree, &source->layout, NULL, &source->locations,
                                      error);
}

bool rc_source_seek_doubt(rc_source_file *source, rc_layout_memory *memory, rc_error *error) {
    if (rc_doubts_have(source->job->spec->accept, RC_DOUBT_DOUBTFUL_LAYOUT)) {
        source->locations.doubt = NULL;
        return true;
    }
    size_t count;
    const rc_stream_spec *streams = list_streams(source, &count);
    return streams ? rc_locations_seek_doubt(&source->tree, &source->layout, streams, count, memory,
                                             &source->locations, error)
                   : rc_fail_memory(error);
}

static bool list_suffixed(rc_source_file *source, rc_error *error) {
    rc_contents all;
    return rc_contents_list(&source->tree, &RC_WHOLE_FILE, (rc_names){0}, &all, error) &&
           rc_contents_by_suffix(&all, source->locations, source->tree.arena, &source->contents,
                                 error);
}

static bool read_datasets(const rc_source_file *source, size_t location,
                          const rc_length_survey *survey, rc_arena *arena,
                          rc_dataset_list *datasets, rc_error *error) {
    rc_tree tree = {source->tree.store, source->tree.file, arena};
    const rc_location *own = &source->locations.list[location];
    rc_contents contents = source->contents ? source->contents[location] : (rc_contents){0};
    return (source->contents || rc_contents_list(&tree, own, (rc_names){0}, &contents, error)) &&
           rc_dataset_list_read(&tree, source->job, source->item, &source->layout, own, &contents,
                                survey, datasets, error);
}

/* Loaders would take rows that were never recorded, or lose some that were. */
static bool check_samples(const rc_location *location, const rc_dataset_list *datasets,
                          double samples, rc_error *error) {
    const rc_array *array = &datasets->principal->entry->array;
    return samples == 0 || fabs(samples - array->rows) <= 1 ||
           rc_array_fail(array, error,
                         "has %d rows, but the num_samples of %s is %.0f; make them agree",
                         array->rows, location->name, samples);
}

/* Statistics or a calibration in the folder would be mangled. */
static bool check_is_episode(const rc_source_file *source, const rc_dataset_list *datasets,
                             rc_error *error) {
    const rc_input_dataset *principal = datasets->principal;
    return source->layout.kind != RC_LAYOUT_FILE || !source->survey->has_actions ||
           principal->is_named || datasets->has_actions ||
           rc_fail(error, RC_ERROR_DATA,
                   "%s has no actions, unlike the files beside it; if it is no episode, leave it "
                   "as it is with --copy '*%s'",
                   source->tree.file->path, rc_last_part(source->tree.file->path));
}

bool rc_source_read_episode(const rc_source_file *source, size_t index, rc_arena *arena,
                            rc_metadata *metadata, rc_dataset_list *datasets, rc_error *error) {
    const rc_location *location = &source->locations.list[index];
    rc_tree tree = {source->tree.store, source->tree.file, arena};
    rc_inheritance above = source->above;
    return rc_job_goes_on(source->job, error) &&
           rc_metadata_of_episode(&tree, location->group, &above, metadata, error) &&
           read_datasets(source, index, source->survey, arena, datasets, error) &&
           check_samples(location, datasets, metadata->samples, error) &&
           check_is_episode(source, datasets, error);
}

uint64_t rc_source_plan_hash(const rc_source_file *source) {
    rc_identity hash = {0};
    for (size_t i = 0; i < source->locations.count; i++)
        rc_identity_add(&hash, &source->lengths[i].plan, sizeof source->lengths[i].plan);
    return hash.low;
}

/* A bad episode is passed over here, and reported when its turn comes. */
bool rc_source_survey(const rc_source_file *source, rc_length_survey *survey, rc_arena *arena,
                      rc_error *error) {
    size_t count = source->locations.count,
           counted = count < COUNTED_EPISODES ? count : COUNTED_EPISODES;
    bool ok = true;
    for (size_t i = 0; ok && i < counted; i++) {
        rc_arena scratch = {0};
        rc_dataset_list datasets;
        ok = read_datasets(source, i * count / counted, &(rc_length_survey){0}, &scratch, &datasets,
                           error)
                 ? rc_length_survey_add(survey, &datasets, arena, error)
                 : error->status == RC_ERROR_DATA;
        rc_arena_free(&scratch);
    }
    return ok;
}

bool rc_source_open(rc_job *job, const rc_file_pair *pair, const rc_length_survey *survey,
                    rc_arena *arena, rc_source_file *source, rc_error *error) {
    const rc_spec *spec = job->spec;
    const rc_item_spec *item = &spec->items[pair->item];
    *source = (rc_source_file){job,
                               item,
                               {job->store, NULL, arena},
                               item->layout,
                               .survey = survey,
                               .number = pair->number};
    if (!rc_file_stat(pair->source, arena, &source->tree.file, error) ||
        !rc_locations_refuse_doubt(&source->tree, (rc_locations){.doubt = pair->doubt}, error) ||
        !find_layout(source, error) ||
        !rc_metadata_above(&source->tree, source->locations.list->group, &source->above, error) ||
        (*source->locations.list->suffix && !list_suffixed(source, error)))
        return false;
    rc_length_survey *own = rc_arena_array(arena, 1, sizeof *own);
    source->lengths = rc_arena_array(arena, source->locations.count, sizeof *source->lengths);
    if (!own || !source->lengths)
        return rc_fail_memory(error);
    if (source->layout.kind == RC_LAYOUT_FILE)
        return true;
    source->survey = own;
    return source->locations.list->divider || !survey ||
           rc_source_survey(source, own, arena, error);
}

rc_totals rc_source_totals(const rc_source_file *source, const char *group) {
    rc_totals totals = {0};
    size_t length = strlen(group);
    for (size_t i = 0; i < source->locations.count; i++) {
        const char *own = source->locations.list[i].group;
        if (length > 0 && (strncmp(own, group, length) != 0 || own[length] != '/'))
            continue;
        if (source->lengths[i].after > 0)
            rc_totals_add(&totals, source->lengths[i]);
        else
            totals.left_out++;
    }
    return totals;
}

bool rc_source_note_input(rc_source_file *source, const rc_array *array, rc_error *error) {
    bool is_overwritten;
    if (array->backing != array->file || rc_locator_of(array)->sources)
        source->has_links = true;
    return rc_array_draws_on(source->tree.store, array, &source->overwritten, &is_overwritten,
                             error) &&
           (!is_overwritten ||
            rc_fail_overwriting_input(rc_locator_of(array)->sources
                                          ? "the output, a virtual dataset's source,"
                                          : array->backing->path,
                                      error));
}

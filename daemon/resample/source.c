/* Opens a source file: its layout, and the rosters of its episodes. */
#include "daemon/resample/unit.h"

#include "daemon/base/text.h"
#include "daemon/resample/passthrough.h"

#include <string.h>

enum { COUNTED_EPISODES = 16 };

/* Those that the spec names, with room for one more. */
static rc_stream_spec *list_streams(const rc_source_file *source, size_t *count) {
    const rc_item_spec *item = source->item;
    size_t used = (size_t)source->run->conversion->spec->stream_count;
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
                                        &source->places, error)
                 : rc_layout_episodes(&source->tree, &source->layout, NULL, &source->places, error);
}

bool rc_source_seek_doubt(rc_source_file *source, rc_layout_memory *memory, rc_error *error) {
    if (rc_doubts_have(source->run->conversion->spec->accept, RC_DOUBT_DOUBTFUL_LAYOUT)) {
        source->places.doubt = NULL;
        return true;
    }
    size_t count;
    const rc_stream_spec *streams = list_streams(source, &count);
    return streams ? rc_locations_seek_doubt(&source->tree, &source->layout, streams, count, memory,
                                             &source->places, error)
                   : rc_fail_memory(error);
}

static bool list_suffixed(rc_source_file *source, rc_error *error) {
    rc_contents all;
    return rc_contents_list(&source->tree, &RC_WHOLE_FILE, (rc_names){0}, &all, error) &&
           rc_contents_by_suffix(&all, source->places, source->tree.arena, &source->contents,
                                 error);
}

static bool read_roster(const rc_source_file *source, size_t place, const rc_length_survey *survey,
                        rc_arena *arena, rc_column_list *roster, rc_error *error) {
    rc_tree tree = {source->tree.store, source->tree.file, arena};
    const rc_location *own = &source->places.list[place];
    rc_contents contents = source->contents ? source->contents[place] : (rc_contents){0};
    return (source->contents || rc_contents_list(&tree, own, (rc_names){0}, &contents, error)) &&
           rc_column_list_read(&tree, source->run, source->item, &source->layout, own, &contents,
                               survey, roster, error);
}

/* Loaders would take rows that were never recorded, or lose some that were. */
static bool check_samples(const rc_location *place, const rc_column_list *roster, double samples,
                          rc_error *error) {
    const rc_array *array = &roster->principal->entry->array;
    return samples == 0 || fabs(samples - array->rows) <= 1 ||
           rc_array_fail(array, error,
                         "has %d rows, but the num_samples of %s is %.0f; make them agree",
                         array->rows, place->name, samples);
}

/* Statistics or a calibration in the folder would be mangled. */
static bool check_is_episode(const rc_source_file *source, const rc_column_list *roster,
                             rc_error *error) {
    const rc_member *principal = roster->principal;
    return source->layout.kind != RC_LAYOUT_FILE || !source->survey->has_actions ||
           principal->is_named || rc_column_list_has_actions(roster) ||
           rc_fail(error, RC_ERROR_DATA,
                   "%s has no actions, unlike the files beside it; if it is no episode, leave it "
                   "as it is with --copy '*%s'",
                   source->tree.file->path, rc_last_part(source->tree.file->path));
}

bool rc_source_draft(const rc_source_file *source, size_t index, rc_arena *arena,
                     rc_column_list *roster, rc_planning *p, rc_error *error) {
    const rc_location *place = &source->places.list[index];
    *p = (rc_planning){source->run,
                       {source->tree.store, source->tree.file, arena},
                       source->item,
                       &source->layout,
                       roster,
                       source->findings,
                       source->recognised,
                       .file = source->number};
    rc_inheritance above = source->above;
    return rc_run_goes_on(source->run, error) &&
           rc_metadata_of_episode(&p->tree, place->group, &above, &p->stated, error) &&
           read_roster(source, index, source->survey, arena, roster, error) &&
           check_samples(place, roster, p->stated.samples, error) &&
           check_is_episode(source, roster, error) && rc_plan_draft(p, error);
}

uint64_t rc_source_plan(const rc_source_file *source) {
    rc_identity hash = {0};
    for (size_t i = 0; i < source->places.count; i++)
        rc_identity_add(&hash, &source->lengths[i].plan, sizeof source->lengths[i].plan);
    return hash.low;
}

/* A bad episode is passed over here, and reported when its turn comes. */
bool rc_source_survey(const rc_source_file *source, rc_length_survey *survey, rc_arena *arena,
                      rc_error *error) {
    size_t count = source->places.count,
           counted = count < COUNTED_EPISODES ? count : COUNTED_EPISODES;
    bool ok = true;
    for (size_t i = 0; ok && i < counted; i++) {
        rc_arena scratch = {0};
        rc_column_list roster;
        ok = read_roster(source, i * count / counted, &(rc_length_survey){0}, &scratch, &roster,
                         error)
                 ? rc_length_survey_add(survey, &roster, arena, error)
                 : error->status == RC_ERROR_DATA;
        rc_arena_free(&scratch);
    }
    return ok;
}

bool rc_source_open(rc_run *run, const rc_target_file *target, const rc_length_survey *survey,
                    rc_arena *arena, rc_source_file *source, rc_error *error) {
    const rc_spec *spec = run->conversion->spec;
    const rc_item_spec *item = &spec->items[target->item];
    *source = (rc_source_file){run,
                               item,
                               {run->store, NULL, arena},
                               item->layout,
                               .survey = survey,
                               .number = target->number};
    if (!rc_file_stat(target->source, arena, &source->tree.file, error) ||
        !rc_locations_refuse_doubt(&source->tree, (rc_locations){.doubt = target->doubt}, error) ||
        !find_layout(source, error) ||
        !rc_metadata_above(&source->tree, source->places.list->group, &source->above, error) ||
        (*source->places.list->suffix && !list_suffixed(source, error)))
        return false;
    rc_length_survey *own = rc_arena_array(arena, 1, sizeof *own);
    source->lengths = rc_arena_array(arena, source->places.count, sizeof *source->lengths);
    if (!own || !source->lengths)
        return rc_fail_memory(error);
    if (source->layout.kind == RC_LAYOUT_FILE)
        return true;
    source->survey = own;
    return source->places.list->divider || !survey || rc_source_survey(source, own, arena, error);
}

rc_totals rc_source_totals(const rc_source_file *source, const char *group) {
    rc_totals totals = {0};
    size_t length = strlen(group);
    for (size_t i = 0; i < source->places.count; i++) {
        const char *own = source->places.list[i].group;
        if (length > 0 && (strncmp(own, group, length) != 0 || own[length] != '/'))
            continue;
        if (source->lengths[i].after > 0)
            rc_totals_add(&totals, source->lengths[i]);
        else
            totals.left_out++;
    }
    return totals;
}

bool rc_source_takes(rc_source_file *source, const rc_array *array, rc_error *error) {
    bool is_overwritten;
    if (array->holder != array->file || array->sources)
        source->has_links = true;
    return rc_array_draws_on(source->tree.store, array, &source->overwritten, &is_overwritten,
                             error) &&
           (!is_overwritten ||
            rc_fail_overwriting_input(array->sources ? "the output, a virtual dataset's source,"
                                                     : array->holder->path,
                                      error));
}

bool rc_source_copied(const rc_source_file *source, const rc_output_file *replica,
                      const rc_entry *entry, size_t first, size_t count, rc_error *error) {
    const rc_array *array = &entry->array;
    bool is_marker = rc_layout_lists_episodes(source->layout.kind) &&
                     strcmp(source->layout.paths[0], array->object) == 0;
    bool renewed = false;
    if ((count > 1 || is_marker) && !rc_passthrough_renew(replica, array, source->lengths + first,
                                                          count, is_marker, &renewed, error))
        return false;
    if (is_marker && !renewed)
        return rc_array_fail(
            array, error,
            "lists the episodes, but not by one number each, so it cannot be renewed");
    if (array->rows > 1 && !renewed && !rc_run_copies(source->run, entry->name))
        rc_remarks_add(&source->run->remarks, RC_REMARK_COPIED, entry->name, array->rows);
    rc_totals totals = {0};
    if (count == 1)
        rc_totals_add(&totals, source->lengths[first]);
    return renewed || array->rows > 1 ||
           rc_restate_single(source->run, replica, array,
                             count == 1 ? totals : rc_source_totals(source, ""), error);
}

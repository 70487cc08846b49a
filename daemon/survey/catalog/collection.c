#include "daemon/survey/catalog/collection.h"

#include "daemon/base/text.h"
#include "daemon/spec/validation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One name, in each type that it has been seen with. */
typedef struct rc_variants {
    rc_profile *types;
    size_t count;
    const rc_listed_episode *last_present, *first_lacking;
} rc_variants;

/* Episodes list their streams in one order, so the search starts behind the last find. */
static rc_variants *find_stream(rc_collection *collection, const rc_profile *wanted) {
    for (size_t i = 1; i <= collection->named_count; i++) {
        size_t at = (collection->last_found + i) % collection->named_count;
        const rc_profile *known = collection->named[at].types;
        if (known->clock.is_first_column == wanted->clock.is_first_column &&
            strcmp(known->pattern, wanted->pattern) == 0)
            return &collection->named[collection->last_found = at];
    }
    return NULL;
}

static rc_profile *find_type(const rc_variants *stream, const rc_profile *wanted) {
    for (size_t i = 0; stream && i < stream->count; i++)
        if (rc_profile_same_type(&stream->types[i], wanted))
            return &stream->types[i];
    return NULL;
}

/* NULL without memory. */
static rc_variants *register_type(rc_builder *builder, rc_collection *collection,
                                  const rc_profile *profile) {
    rc_variants *stream = find_stream(collection, profile), fresh = {0};
    if (find_type(stream, profile))
        return stream;
    rc_variants *own = stream ? stream : &fresh;
    rc_profile *types = rc_builder_grow(builder, own->types, own->count, sizeof *types);
    if (!types)
        return NULL;
    own->types = types;
    types[own->count++] = rc_profile_like(builder, profile);
    if (stream)
        return stream;
    rc_variants *streams =
        rc_builder_grow(builder, collection->named, collection->named_count, sizeof fresh);
    if (!streams)
        return NULL;
    collection->named = streams;
    streams[collection->named_count] = fresh;
    return &streams[collection->named_count++];
}

/* A stream that has only its name in common counts for a half. */
static bool fits(rc_collection *collection, rc_scans scans) {
    size_t score = 0;
    for (size_t i = 0; i < scans.count; i++) {
        const rc_variants *stream = find_stream(collection, &scans.list[i].profile);
        score += (stream != NULL) + (find_type(stream, &scans.list[i].profile) != NULL);
    }
    return score >= scans.count;
}

rc_collection *rc_collection_find(rc_builder *builder, rc_collection **list,
                                  const rc_layout_spec *layout, rc_scans scans) {
    for (; *list; list = &(*list)->next)
        if (rc_layout_equal(&(*list)->layout, layout) && fits(*list, scans))
            return *list;
    rc_collection *collection = *list = rc_builder_array(builder, 1, sizeof *collection);
    if (!collection)
        return NULL;
    collection->layout.kind = layout->kind;
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS; i++)
        collection->layout.paths[i] = rc_builder_copy(builder, layout->paths[i]);
    for (size_t i = 0; i < scans.count; i++)
        if (!register_type(builder, collection, &scans.list[i].profile))
            return NULL;
    return collection;
}

static void count_split(rc_builder *builder, rc_collection *collection, const char *name,
                        size_t members) {
    size_t at = 0;
    while (at < collection->split_count && strcmp(collection->splits[at].name, name) != 0)
        at++;
    if (at == collection->split_count) {
        rc_split *splits = rc_builder_grow(builder, collection->splits, at, sizeof *splits);
        if (!splits)
            return;
        collection->splits = splits;
        splits[collection->split_count++] = (rc_split){rc_builder_copy(builder, name), 0};
    }
    collection->splits[at].episodes += (int64_t)members;
}

/* Notes the members that are in `others`, or with `inside` false those that are not. */
static void note_members(rc_builder *builder, const char *file, const rc_split_list *split,
                         rc_names others, bool inside, rc_finding *total) {
    for (size_t row = 0; row < split->members.count; row++)
        if (rc_names_contain(others, split->members.names[row]) == inside)
            rc_finding_add(
                builder, total,
                (rc_finding){
                    0, 1, {file, split->path, (int32_t)row}, 0, split->members.names[row]});
}

bool rc_collection_add_splits(rc_builder *builder, rc_collection *collection, const rc_input *input,
                              const rc_episode_list *episodes, rc_error *error) {
    const rc_container *container = rc_container_of(input->file);
    rc_split_lists splits = {0};
    rc_names names = {0}, train = {0};
    if (container->splits && !container->splits(input, &splits, error))
        return false;
    for (size_t i = 0; splits.count && i < episodes->count; i++)
        if (episodes->locations[i].name &&
            !rc_names_add(&names, episodes->locations[i].name, input->arena, error))
            return false;
    for (const rc_split_list *split = splits.list; split < splits.list + splits.count; split++)
        for (size_t i = 0; strcmp(split->name, "train") == 0 && i < split->members.count; i++)
            if (!rc_names_add(&train, split->members.names[i], input->arena, error))
                return false;
    rc_names_sort(names);
    rc_names_sort(train);
    for (const rc_split_list *split = splits.list; split < splits.list + splits.count; split++) {
        count_split(builder, collection, split->name, split->members.count);
        note_members(builder, input->file->path, split, names, false, &collection->strange_split);
        if (rc_split_is_validation(split->name) && !strchr(split->name, '_'))
            note_members(builder, input->file->path, split, train, true, &collection->shared_split);
    }
    return true;
}

/* `next` is the episode that has the stream again, or NULL at the end. */
static void note_absence(const rc_collection *collection, rc_variants *stream,
                         const rc_listed_episode *next) {
    const rc_listed_episode *due =
        stream->last_present ? stream->last_present->next_in_collection : collection->episodes;
    if (due != next && !stream->first_lacking)
        stream->first_lacking = due;
    stream->last_present = next;
}

void rc_collection_add(rc_builder *builder, rc_collection *collection, rc_listed_episode *episode,
                       rc_scans scans) {
    *(collection->last ? &collection->last->next_in_collection : &collection->episodes) = episode;
    collection->least_hz = collection->last ? fmin(collection->least_hz, episode->hz) : episode->hz;
    collection->most_hz = fmax(collection->most_hz, episode->hz);
    collection->last = episode;
    collection->episode_count++;
    collection->rows += episode->length;
    for (rc_scan *scan = scans.list; scan < scans.list + scans.count; scan++) {
        rc_variants *stream =
            scan->discarded ? NULL : register_type(builder, collection, &scan->profile);
        rc_profile *type = find_type(stream, &scan->profile);
        if (!stream || !type)
            continue;
        note_absence(collection, stream, episode);
        rc_profile_add(builder, type, &scan->profile);
    }
}

static int compare_lengths(const void *a, const void *b) {
    int32_t x = *(const int32_t *)a, y = *(const int32_t *)b;
    return (x > y) - (x < y);
}

static void rank_lengths(rc_builder *builder, rc_collection *collection) {
    size_t count = 0;
    int32_t *lengths =
        rc_builder_array(builder, (size_t)collection->episode_count, sizeof *lengths);
    if (!lengths)
        return;
    for (const rc_listed_episode *e = collection->episodes; e; e = e->next_in_collection)
        lengths[count++] = e->length;
    qsort(lengths, count, sizeof *lengths, compare_lengths);
    collection->shortest = lengths[0];
    collection->median = lengths[(count - 1) / 2];
    collection->longest = lengths[count - 1];
}

static bool is_fixed(const rc_collection *collection, const rc_profile *stream) {
    int64_t near = 0;
    for (int i = 0; i < 3; i++)
        near += stream->offsets[i].episodes;
    if (stream->outside || stream->most_rows == 0)
        return true;
    if (2 * (near > stream->clocked ? near : stream->clocked) > stream->episodes)
        return false;
    bool uncompared = near + stream->clocked + stream->findings[RC_WARN_LENGTH].episodes == 0;
    return uncompared || (stream->least_rows == stream->most_rows &&
                          (stream->most_rows < RC_TELLING_ROWS ||
                           (stream->episodes > 2 && collection->shortest < collection->longest)));
}

static const char *type_text(rc_builder *builder, const rc_profile *type) {
    if (type->kind == RC_STREAM_OTHER)
        return rc_builder_format(builder, "what cannot be read (%s)", type->refusal);
    return rc_builder_format(builder, "%s %s", rc_stream_type_text(type),
                             rc_shape_text(type->row.shape, type->row.rank).text);
}

/* The type that most episodes have, with the other types and its absences as findings. */
static rc_profile usual_type(rc_builder *builder, const rc_collection *collection,
                             rc_variants *stream) {
    const rc_profile *best = stream->types, *end = stream->types + stream->count;
    for (const rc_profile *type = best; type < end; type++)
        best = type->episodes > best->episodes ? type : best;
    rc_profile usual = *best;
    int64_t lacking = collection->episode_count;
    for (const rc_profile *type = stream->types; type < end; type++) {
        lacking -= type->episodes;
        if (type == best)
            continue;
        rc_finding other = type->present;
        other.detail = rc_builder_format(builder, "rows of %s, and elsewhere of %s",
                                         type_text(builder, type), type_text(builder, best));
        rc_finding_add(builder, &usual.findings[RC_WARN_SHAPE], other);
    }
    note_absence(collection, stream, NULL);
    const rc_listed_episode *example = stream->first_lacking;
    if (example && !usual.outside)
        usual.findings[RC_WARN_MISSING] =
            (rc_finding){lacking, lacking, {example->file, NULL, -1}, 0, example->name};
    usual.fixed = is_fixed(collection, &usual);
    if (!usual.fixed)
        rc_profile_find_traits(builder, &usual);
    usual.evidence = NULL;
    return usual;
}

static int compare_streams(const void *a, const void *b) {
    const rc_profile *x = a, *y = b;
    int order = rc_natural_compare(x->path, y->path);
    return order ? order : x->clock.is_first_column - y->clock.is_first_column;
}

void rc_collection_close(rc_builder *builder, rc_collection *collection) {
    rank_lengths(builder, collection);
    collection->streams =
        rc_builder_array(builder, collection->named_count, sizeof *collection->streams);
    if (!collection->streams)
        return;
    for (size_t i = 0; i < collection->named_count; i++) {
        rc_profile usual = usual_type(builder, collection, &collection->named[i]);
        bool is_chance = usual.clock.is_first_column && usual.episodes < collection->episode_count;
        bool is_part = usual.kind == RC_STREAM_NANOS && rc_profile_is_inner(&usual);
        if (!is_chance && !is_part)
            collection->streams[collection->stream_count++] = usual;
    }
    qsort(collection->streams, collection->stream_count, sizeof(rc_profile), compare_streams);
}

void rc_collection_free_evidence(rc_collection *collection) {
    for (size_t i = 0; i < collection->named_count; i++)
        for (size_t type = 0; type < collection->named[i].count; type++)
            rc_evidence_close(collection->named[i].types[type].evidence);
}

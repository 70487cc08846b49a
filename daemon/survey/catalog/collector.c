#include "daemon/survey/catalog/collector.h"

#include "daemon/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Episodes list their streams in one order, so the search starts behind the last find. */
static rc_variants *find_stream(rc_collector *collector, const rc_profile *wanted) {
    for (size_t i = 1; i <= collector->stream_count; i++) {
        size_t at = (collector->last_found + i) % collector->stream_count;
        const rc_profile *known = collector->streams[at].forms;
        if (known->clock.is_first_column == wanted->clock.is_first_column &&
            strcmp(known->pattern, wanted->pattern) == 0)
            return &collector->streams[collector->last_found = at];
    }
    return NULL;
}

static rc_profile *find_form(const rc_variants *stream, const rc_profile *wanted) {
    for (size_t i = 0; stream && i < stream->count; i++)
        if (rc_profile_same_form(&stream->forms[i], wanted))
            return &stream->forms[i];
    return NULL;
}

/* NULL without memory. */
static rc_variants *register_form(rc_builder *builder, rc_collector *collector,
                                  const rc_profile *profile) {
    rc_variants *stream = find_stream(collector, profile), fresh = {0};
    if (find_form(stream, profile))
        return stream;
    rc_variants *own = stream ? stream : &fresh;
    rc_profile *forms = rc_builder_grow(builder, own->forms, own->count, sizeof *forms);
    if (!forms)
        return NULL;
    own->forms = forms;
    forms[own->count++] = rc_profile_like(builder, profile);
    if (stream)
        return stream;
    rc_variants *streams =
        rc_builder_grow(builder, collector->streams, collector->stream_count, sizeof fresh);
    if (!streams)
        return NULL;
    collector->streams = streams;
    streams[collector->stream_count] = fresh;
    return &streams[collector->stream_count++];
}

/* A stream that has only its name in common counts for a half. */
static bool fits(rc_collector *collector, rc_inspections inspections) {
    size_t score = 0;
    for (size_t i = 0; i < inspections.count; i++) {
        const rc_variants *stream = find_stream(collector, &inspections.list[i].profile);
        score += (stream != NULL) + (find_form(stream, &inspections.list[i].profile) != NULL);
    }
    return score >= inspections.count;
}

rc_collector *rc_collector_find(rc_catalog *catalog, const rc_layout_spec *layout,
                                rc_inspections inspections) {
    rc_builder *builder = &catalog->builder;
    rc_collection **link = &catalog->collections;
    for (; *link; link = &(*link)->next)
        if (rc_layout_equal(&(*link)->layout, layout) && fits((rc_collector *)*link, inspections))
            return (rc_collector *)*link;
    rc_collector *collector = rc_builder_array(builder, 1, sizeof *collector);
    if (!collector)
        return NULL;
    *link = &collector->collection;
    collector->collection.layout.kind = layout->kind;
    for (int i = 0; i < RC_MAX_LAYOUT_PATHS; i++)
        collector->collection.layout.paths[i] = rc_builder_copy(builder, layout->paths[i]);
    for (size_t i = 0; i < inspections.count; i++)
        if (!register_form(builder, collector, &inspections.list[i].profile))
            return NULL;
    return collector;
}

/* `next` is the episode that has the stream again, or NULL at the end. */
static void note_absence(const rc_collector *collector, rc_variants *stream,
                         const rc_listed_episode *next) {
    const rc_listed_episode *due =
        stream->last_seen ? stream->last_seen->next_in_collection : collector->collection.episodes;
    if (due != next && !stream->first_lacking)
        stream->first_lacking = due;
    stream->last_seen = next;
}

void rc_collector_add(rc_builder *builder, rc_collector *collector, rc_listed_episode *episode,
                      rc_inspections inspections) {
    rc_collection *collection = &collector->collection;
    *(collector->last ? &collector->last->next_in_collection : &collection->episodes) = episode;
    collection->least_hz = collector->last ? fmin(collection->least_hz, episode->hz) : episode->hz;
    collection->most_hz = fmax(collection->most_hz, episode->hz);
    collector->last = episode;
    collection->episode_count++;
    collection->rows += episode->length;
    for (rc_inspection *r = inspections.list; r < inspections.list + inspections.count; r++) {
        rc_variants *stream = r->discarded ? NULL : register_form(builder, collector, &r->profile);
        rc_profile *form = find_form(stream, &r->profile);
        if (!stream || !form)
            continue;
        note_absence(collector, stream, episode);
        rc_profile_add(builder, form, &r->profile);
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
    bool unjudged = near + stream->clocked + stream->sightings[RC_SYMPTOM_LENGTH].episodes == 0;
    return unjudged || (stream->least_rows == stream->most_rows &&
                        (stream->most_rows < RC_TELLING_ROWS ||
                         (stream->episodes > 2 && collection->shortest < collection->longest)));
}

static const char *form_text(rc_builder *builder, const rc_profile *form) {
    if (form->kind == RC_STREAM_OTHER)
        return rc_builder_format(builder, "what cannot be read (%s)", form->refusal);
    return rc_builder_format(builder, "%s %s", rc_stream_type_text(form),
                             rc_shape_text(form->row.shape, form->row.rank).text);
}

/* The form that most episodes have, with the other forms and its absences as sightings. */
static rc_profile usual_form(rc_builder *builder, const rc_collector *collector,
                             rc_variants *stream) {
    const rc_profile *best = stream->forms, *end = stream->forms + stream->count;
    for (const rc_profile *form = best; form < end; form++)
        best = form->episodes > best->episodes ? form : best;
    rc_profile usual = *best;
    int64_t lacking = collector->collection.episode_count;
    for (const rc_profile *form = stream->forms; form < end; form++) {
        lacking -= form->episodes;
        if (form == best)
            continue;
        rc_sighting other = form->present;
        other.detail = rc_builder_format(builder, "rows of %s, and elsewhere of %s",
                                         form_text(builder, form), form_text(builder, best));
        rc_sighting_add(builder, &usual.sightings[RC_SYMPTOM_SHAPE], &other);
    }
    note_absence(collector, stream, NULL);
    const rc_listed_episode *example = stream->first_lacking;
    if (example && !usual.outside)
        usual.sightings[RC_SYMPTOM_MISSING] =
            (rc_sighting){lacking, lacking, {example->file, NULL, -1}, 0, example->name};
    usual.fixed = is_fixed(&collector->collection, &usual);
    if (!usual.fixed)
        rc_profile_judge(builder, &usual);
    usual.evidence = NULL;
    return usual;
}

static int compare_streams(const void *a, const void *b) {
    const rc_profile *x = a, *y = b;
    int order = rc_natural_compare(x->path, y->path);
    return order ? order : x->clock.is_first_column - y->clock.is_first_column;
}

void rc_collector_close(rc_builder *builder, rc_collector *collector) {
    rc_collection *collection = &collector->collection;
    rank_lengths(builder, collection);
    collection->streams =
        rc_builder_array(builder, collector->stream_count, sizeof *collection->streams);
    if (!collection->streams)
        return;
    for (size_t i = 0; i < collector->stream_count; i++) {
        rc_profile usual = usual_form(builder, collector, &collector->streams[i]);
        bool is_chance = usual.clock.is_first_column && usual.episodes < collection->episode_count;
        bool is_part = usual.kind == RC_STREAM_NANOS && rc_profile_is_inner(&usual);
        if (!is_chance && !is_part)
            collection->streams[collection->stream_count++] = usual;
    }
    qsort(collection->streams, collection->stream_count, sizeof(rc_profile), compare_streams);
}

void rc_collector_free_evidence(rc_collector *collector) {
    for (size_t i = 0; i < collector->stream_count; i++)
        for (size_t form = 0; form < collector->streams[i].count; form++)
            rc_evidence_close(collector->streams[i].forms[form].evidence);
}

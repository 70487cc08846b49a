#include "daemon/statistics/cache.h"

#include "daemon/base/log.h"
#include "daemon/files/saved.h"
#include "daemon/statistics/accumulator.h"
#include "daemon/statistics/block.h"
#include "daemon/statistics/record.h"

#include <stdlib.h>
#include <string.h>

static void add_clock(rc_identity *key, const rc_clock *clock) {
    double numbers[] = {clock->start, clock->rate, clock->count};
    rc_identity_add(key, numbers, sizeof numbers);
    rc_identity_add(key, clock->stamps, clock->count * sizeof *clock->stamps);
}

/* Time decides only the statistics of windows. */
static void add_episode(rc_identity *key, const rc_transform_plan *plan,
                        const rc_episode *episode) {
    const rc_output_spec *output = plan->output;
    rc_identity_add(key, &episode->item, sizeof episode->item);
    for (int32_t part = 0; part < rc_output_part_count(output); part++)
        rc_stream_identity(&episode->streams[rc_output_stream(output, part)], key);
    if (!rc_transform_plan_measures_windows(plan))
        return;
    double anchors[] = {episode->first_anchor, episode->samples, output->hz, output->pad_zero};
    rc_identity_add(key, anchors, sizeof anchors);
    rc_identity_add(key, episode->kept, (size_t)episode->samples * sizeof *episode->kept);
    rc_identity_add(key, output->steps, (size_t)output->step_count * sizeof *output->steps);
    add_clock(key, &episode->anchors.clock);
    for (int32_t part = 0; part < rc_output_part_count(output); part++) {
        const rc_stream *stream = &episode->streams[rc_output_stream(output, part)];
        double rules[] = {stream->tolerance, stream->max_gap, stream->interp, stream->held};
        rc_identity_add(key, rules, sizeof rules);
        add_clock(key, &stream->timeline.clock);
        rc_identity_add(key, stream->is_padded, (size_t)stream->timeline.clock.count);
        for (size_t i = 0; i < stream->kinds.count; i++) {
            const rc_kind_spec *entry = &stream->kinds.entries[i];
            int64_t kind[] = {entry->kind, entry->columns.start, entry->columns.stop};
            rc_identity_add(key, kind, sizeof kind);
        }
    }
}

static bool add_stages(rc_identity *key, const rc_spec *spec, const rc_transform_plan *plan) {
    json_t *stages = rc_record_stages(spec, plan);
    char *text = json_dumps(stages, JSON_COMPACT);
    json_decref(stages);
    if (!text)
        return false;
    rc_identity_add(key, text, strlen(text));
    free(text);
    return true;
}

static bool find_key(const rc_spec *spec, const rc_statistics_pass *pass, rc_identity *key,
                     rc_error *error) {
    *key = (rc_identity){0};
    rc_identity_add(key, RC_VERSION, sizeof RC_VERSION);
    int32_t grouping[] = {pass->columns, pass->channels.count, pass->channels.plane_lines,
                          pass->is_of_frames};
    rc_identity_add(key, grouping, sizeof grouping);
    for (int32_t item = 0; item < spec->item_count; item++)
        if (pass->plans[item] && !add_stages(key, spec, pass->plans[item]))
            return rc_fail_memory(error);
    const rc_index *index = pass->index;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++)
        if (pass->plans[e->item])
            add_episode(key, pass->plans[e->item], e);
    return true;
}

static bool is_measure(const json_t *list, int32_t columns) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_number(json_array_get(list, i)) && !json_is_null(json_array_get(list, i)))
            return false;
    return json_array_size(list) == (size_t)columns;
}

json_t *rc_statistics_cache_decode(const uint8_t *bytes, size_t size, int32_t columns) {
    json_t *numbers = json_loadb((const char *)bytes, size, JSON_REJECT_DUPLICATES, NULL);
    bool has_nans = json_is_array(json_object_get(numbers, RC_FIRST_NAN));
    bool ok = json_object_size(numbers) == (size_t)RC_MEASURE_COUNT + 1 + has_nans &&
              is_measure(json_object_get(numbers, "count"), columns);
    for (int i = 0; ok && i < RC_MEASURE_COUNT; i++)
        ok = is_measure(json_object_get(numbers, rc_measure_names[i]), columns);
    if (ok)
        return numbers;
    json_decref(numbers);
    return NULL;
}

typedef struct recalling {
    int32_t columns;
    json_t *numbers;
} recalling;

static bool take_entry(void *context, const uint8_t *bytes, size_t size) {
    recalling *r = context;
    return (r->numbers = rc_statistics_cache_decode(bytes, size, r->columns)) != NULL;
}

static void save(const rc_saved *saved, const json_t *numbers) {
    char *text = json_dumps(numbers, JSON_COMPACT);
    if (text)
        rc_saved_put(saved, text, strlen(text));
    free(text);
}

bool rc_statistics_cache_get(rc_statistics_tools tools, const rc_spec *spec,
                             const rc_statistics_pass *pass, rc_arena *arena, rc_findings *findings,
                             rc_error *error) {
    rc_identity key;
    if (!find_key(spec, pass, &key, error))
        return false;
    recalling cached = {rc_statistics_pass_length(pass), NULL};
    rc_saved saved = {"statistics", key, take_entry, .context = &cached};
    bool ok = rc_saved_open(&saved, &tools.progress->cancelled, error);
    *findings = (rc_findings){cached.numbers, .by_channel = pass->channels.image != RC_IMAGE_NONE};
    if (ok && !findings->numbers) {
        double start = rc_seconds();
        ok = rc_statistics_pass_run(tools, pass, arena, findings, error);
        /* The places of infinities are not saved, and a later run may need them. */
        if (ok && !findings->infinities)
            save(&saved, findings->numbers);
        if (ok)
            rc_log("%s: measured the statistics of '%s' in %.2f s", spec->name, pass->name,
                   rc_seconds() - start);
    }
    rc_saved_close(&saved);
    return ok;
}

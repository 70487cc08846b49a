#include "daemon/numbers/recall.h"

#include "daemon/base/log.h"
#include "daemon/numbers/record.h"
#include "daemon/numbers/saved.h"

#include <stdlib.h>
#include <string.h>

/* With the sizes, so that no two lists of fields run together into the same bytes. */
static void mix(XXH3_state_t *hash, const void *data, size_t size) {
    XXH3_128bits_update(hash, &size, sizeof size);
    XXH3_128bits_update(hash, data, size);
}

static void mix_clock(XXH3_state_t *hash, const rc_clock *clock) {
    double numbers[] = {clock->start, clock->rate, clock->count};
    mix(hash, numbers, sizeof numbers);
    mix(hash, clock->stamps, clock->stamps ? clock->count * sizeof *clock->stamps : 0);
}

static XXH128_hash_t rc_stream_identity(const rc_stream *stream) {
    const rc_view *view = &stream->view;
    size_t count = (size_t)stream->timeline.clock.count;
    const int32_t *file_rows = stream->timeline.file_rows;
    struct {
        rc_file_version file, holder;
        uint64_t count, path, columns, rows;
    } source = {view->array.file->version,
                view->array.holder->version,
                count,
                XXH3_64bits(view->array.path, strlen(view->array.path)),
                XXH3_64bits(view->columns,
                            view->columns ? rc_row_columns(&view->row) * sizeof(int32_t) : 0),
                XXH3_64bits(file_rows, file_rows ? count * sizeof *file_rows : 0)};
    return XXH3_128bits(&source, sizeof source);
}

/* Time decides only the statistics of windows. */
static void mix_episode(XXH3_state_t *hash, const rc_output_spec *output,
                        const rc_episode *episode) {
    bool windows = output->stages.relative_count > 0;
    int32_t anchors[] = {episode->item, windows * episode->first_anchor,
                         windows * episode->samples};
    mix(hash, anchors, sizeof anchors);
    if (windows)
        mix_clock(hash, &episode->anchors.clock);
    for (int32_t part = 0; part < rc_output_part_count(output); part++) {
        const rc_stream *stream = &episode->streams[rc_output_stream(output, part)];
        XXH128_hash_t identity = rc_stream_identity(stream);
        mix(hash, &identity, sizeof identity);
        if (windows) {
            double rules[] = {stream->tolerance, stream->max_gap, stream->interp};
            mix(hash, rules, sizeof rules);
            mix_clock(hash, &stream->timeline.clock);
        }
    }
}

static bool mix_stages(XXH3_state_t *hash, const rc_spec *spec, const rc_design *design) {
    json_t *stages = rc_record_stages(spec, design);
    char *text = json_dumps(stages, JSON_COMPACT);
    json_decref(stages);
    if (!text)
        return false;
    /* The record has the anchors' rate where the output has none, but the two round differently. */
    mix(hash, &design->output->hz, design->output->stages.relative_count ? sizeof(double) : 0);
    mix(hash, text, strlen(text));
    free(text);
    return true;
}

static bool find_key(const rc_spec *spec, const rc_survey *survey, XXH128_hash_t *key,
                     rc_error *error) {
    XXH3_state_t *hash = XXH3_createState();
    if (!hash)
        return rc_fail_memory(error);
    XXH3_128bits_reset(hash);
    mix(hash, RC_VERSION, sizeof RC_VERSION);
    bool ok = true;
    for (int32_t item = 0; ok && item < spec->item_count; item++)
        ok = !survey->designs[item] || mix_stages(hash, spec, survey->designs[item]);
    const rc_index *index = survey->index;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++)
        if (survey->designs[e->item])
            mix_episode(hash, survey->designs[e->item]->output, e);
    *key = XXH3_128bits_digest(hash);
    XXH3_freeState(hash);
    return ok || rc_fail_memory(error);
}

bool rc_recall_or_survey(rc_surveyor surveyor, const rc_spec *spec, const rc_survey *survey,
                         rc_arena *arena, rc_findings *findings, rc_error *error) {
    XXH128_hash_t key;
    if (!find_key(spec, survey, &key, error))
        return false;
    rc_saved saved;
    *findings = (rc_findings){0};
    bool ok = rc_saved_open(&saved, key, &surveyor.progress->cancelled, &findings->numbers, error);
    if (ok && !findings->numbers) {
        double start = rc_seconds();
        ok = rc_survey_run(surveyor, survey, arena, findings, error);
        /* The places of infinities are not saved, and a later run may need them. */
        if (ok && !findings->infinities)
            rc_saved_put(&saved, findings->numbers);
        if (ok)
            rc_log("%s: measured the statistics of '%s' in %.2f s", spec->name, survey->name,
                   rc_seconds() - start);
    }
    rc_saved_close(&saved);
    return ok;
}

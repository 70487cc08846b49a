#include "daemon/survey/preview/preview.h"

#include "daemon/dataset/index/build.h"
#include "daemon/dataset/rules/rules.h"
#include "daemon/survey/preview/episode.h"
#include "daemon/survey/preview/raw_outputs.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_EPISODES = 3, MOST_ITEMS = 6 };

static void add_episode(rc_preview *p, int32_t episode) {
    for (int i = 0; i < p->episode_count; i++)
        if (p->episodes[i] == episode)
            return;
    p->episodes[p->episode_count++] = episode;
}

/* A name comes before a number that looks the same. */
static bool add_wanted(rc_preview *p, const char *wanted, rc_error *error) {
    const rc_index *index = &p->index;
    long episode = 0;
    while (episode < index->episode_count && strcmp(index->episodes[episode].name, wanted) != 0)
        episode++;
    if (episode == index->episode_count && !wanted[strspn(wanted, "0123456789")])
        episode = strtol(wanted, NULL, 10);
    if (episode >= index->episode_count)
        return rc_fail(error, RC_ERROR_USAGE,
                       "there is no episode '%s'; give a name such as %s, or a number from 0 to %d",
                       wanted, index->episodes->name, index->episode_count - 1);
    add_episode(p, (int32_t)episode);
    return index->episodes[episode].samples > 0 ||
           rc_fail(error, RC_ERROR_USAGE, "the episode '%s' is too short to give a sample", wanted);
}

/* The first, the middle and the last that have samples; of a mixture, each item's first. */
static void choose_episodes(rc_preview *p) {
    const rc_index *index = &p->index;
    int32_t count = 0, seen = 0, item = -1;
    for (int32_t e = 0; e < index->episode_count; e++)
        count += index->episodes[e].samples > 0;
    for (int32_t e = 0; e < index->episode_count && p->episode_count < MOST_ITEMS; e++) {
        if (index->episodes[e].samples == 0)
            continue;
        bool chosen = index->episodes[e].item != item;
        for (int32_t i = 0; p->spec.item_count == 1 && i < USUAL_EPISODES; i++)
            chosen |= seen == rc_spread(i, USUAL_EPISODES, count);
        if (chosen)
            add_episode(p, e);
        item = index->episodes[e].item;
        seen++;
    }
}

static bool open_run(rc_preview *p, rc_error *error) {
    rc_wire_open extended = *p->request;
    char *text;
    size_t size = 0;
    bool ok = rc_raw_outputs_add(&p->spec, extended.spec, p->index.episodes, &text, &size, error);
    extended.spec = (rc_bytes){text, (uint32_t)size};
    /* A message should have the user's own line numbers. */
    if (ok && !(ok = rc_sample_run_open(&p->run, p->engine, extended, &p->progress, error)) &&
        error->status == RC_ERROR_SPEC)
        ok = rc_sample_run_open(&p->run, p->engine, *p->request, &p->progress, error);
    free(text);
    return ok;
}

bool rc_preview_open(rc_preview *p, rc_error *error) {
    p->diagnostics.arena = &p->arena;
    if (!rc_engine_parse_spec(p->engine, p->request, &p->spec, error) ||
        !rc_index_build(p->engine->store, &p->spec, &p->progress, &p->index, &p->diagnostics,
                        error))
        return false;
    for (size_t i = 0; i < p->wanted.count; i++)
        if (!add_wanted(p, p->wanted.names[i], error))
            return false;
    if (p->wanted.count == 0)
        choose_episodes(p);
    p->progress.done = p->progress.total = 0;
    return open_run(p, error);
}

bool rc_preview_draw(rc_preview *p, rc_error *error) {
    const rc_wire_opened *description = p->run.description;
    rc_builder builder = {0};
    json_t *episodes = json_array(), *warnings = json_array();
    /* The feed's warnings start with the index's, whose line numbers are the user's own. */
    for (size_t i = 0; i < description->warning_count; i++)
        rc_builder_append(&builder, warnings,
                          rc_builder_json(&builder, i < p->diagnostics.warnings.count
                                                        ? p->diagnostics.warnings.names[i]
                                                        : description->warnings[i]));
    for (size_t i = 0; i < p->diagnostics.advice.count; i++)
        rc_builder_append(&builder, warnings,
                          rc_builder_json(&builder, p->diagnostics.advice.names[i]));
    p->data =
        json_pack("{so sI si sf so so}", "spec", rc_builder_json(&builder, p->spec.name), "samples",
                  (json_int_t)p->index.samples, "episodeCount", p->index.episode_count, "gapSteps",
                  RC_DROPOUT_STEPS, "warnings", warnings, "episodes", episodes);
    builder.failed |= !p->data;
    rc_arena_free(&builder.arena);
    p->progress.done = 0;
    p->progress.total = (uint64_t)p->episode_count;
    bool ok = rc_builder_check(&builder, error);
    for (int i = 0; ok && i < p->episode_count; i++, p->progress.done++) {
        rc_excerpt excerpt = {.store = p->engine->store,
                              &p->spec,
                              &p->index,
                              &p->index.episodes[p->episodes[i]],
                              .run = &p->run};
        ok = rc_excerpt_draw(&excerpt, episodes, error);
        rc_arena_free(&excerpt.builder.arena);
    }
    return ok;
}

void rc_preview_free(rc_preview *p) {
    json_decref(p->data);
    rc_sample_run_close(&p->run);
    rc_index_free(&p->index);
    rc_arena_free(&p->arena);
    rc_spec_free(&p->spec);
}

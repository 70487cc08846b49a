#include "daemon/dataset/index/recognition.h"

#include "daemon/dataset/index/judging.h"

#include <stdlib.h>

/* Each array is [item][stream]. */
typedef struct recognition {
    rc_indexer *indexer;
    rc_sampling *samplings; /* over all episodes */
    bool *wanted;
    rc_traits *traits;
    rc_kinds_spec *kinds;
} recognition;

static int64_t common_stride(const rc_output_spec *output) {
    int64_t stride = 0;
    for (int32_t i = 1; i < output->step_count && stride != 1; i++)
        for (int64_t other = llabs((int64_t)output->steps[i] - output->steps[0]), rest; other;
             stride = other, other = rest)
            rest = stride % other;
    return stride;
}

static void add_output(rc_sampling *total, const rc_episode *episode, const rc_output_spec *output,
                       const rc_stream *stream) {
    const rc_clock *anchors = &episode->anchors.clock;
    if (output->hz == 0) {
        double tick = episode->anchor_stream < 0 ? 1 / anchors->rate
                                                 : episode->streams[episode->anchor_stream].step;
        rc_sampling_add(total, rc_sampling_of(stream, anchors, 0, tick));
        return;
    }
    /* If these fall on rows at every anchor, so do the steps between them. */
    int64_t steps[] = {output->steps[0], output->steps[0] + common_stride(output),
                       output->steps[output->step_count - 1]};
    for (int i = 0; i < 3 && i < output->step_count; i++)
        rc_sampling_add(
            total, rc_sampling_of(stream, anchors, (double)steps[i] / output->hz, 1 / output->hz));
}

rc_sampling rc_episode_sampling(const rc_spec *spec, const rc_episode *episode, int32_t stream) {
    const rc_stream *own = &episode->streams[stream];
    rc_sampling total = {.rows_per_tick = 1};
    for (int32_t o = 0; !own->is_constant && episode->samples && o < spec->output_count; o++) {
        const rc_output_spec *output = &spec->outputs[o];
        for (int32_t part = 0; part < rc_output_part_count(output); part++) {
            if (rc_output_stream(output, part) != stream)
                continue;
            if (part < output->from_count)
                add_output(&total, episode, output, own);
            else
                rc_sampling_add(&total, rc_sampling_of(own, &episode->anchors.clock, 0, 0));
        }
    }
    return total;
}

/* Returns whether any stream's values are wanted. Whole rows at a lower rate may still alias. */
static bool find_samplings(const recognition *r) {
    const rc_spec *spec = r->indexer->spec;
    const rc_index *index = r->indexer->index;
    bool any = false;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        for (int32_t i = 0, at = e->item * spec->stream_count; i < spec->stream_count; i++, at++) {
            const rc_stream_spec *own = &spec->items[e->item].streams[i];
            rc_sampling *total = &r->samplings[at];
            rc_sampling_add(total, rc_episode_sampling(spec, e, i));
            bool is_judged = total->between_rows ||
                             (total->changes_rate &&
                              (own->interp == RC_INTERP_MEAN || r->indexer->progress->listener ||
                               rc_stream_seems_change(own, e->has_delta_actions)));
            r->wanted[at] |= is_judged && rc_stream_needs_evidence(own, &e->streams[i].view.row);
            any |= r->wanted[at];
        }
    }
    return any;
}

static bool settle_item(const recognition *r, const rc_episode *example, rc_error *error) {
    const rc_spec *spec = r->indexer->spec;
    rc_index *index = r->indexer->index;
    rc_diagnostics *said = r->indexer->diagnostics;
    for (int32_t i = 0, at = example->item * spec->stream_count; i < spec->stream_count;
         i++, at++) {
        rc_stream_spec own = spec->items[example->item].streams[i];
        const rc_row_type *row = &example->streams[i].view.row;
        rc_sampling sampling = r->samplings[at];
        bool blends = sampling.between_rows || own.interp == RC_INTERP_MEAN;
        r->kinds[at] = own.kinds;
        if (!rc_leaves_rows(sampling))
            continue;
        if (spec->item_count > 1 &&
            !(own.name = rc_arena_format(&index->arena, "%s of %s", own.name,
                                         spec->items[example->item].path)))
            return rc_fail_memory(error);
        if (!rc_stream_kinds(&own, row, blends ? r->traits[at] : (rc_traits){0}, &index->arena,
                             &r->kinds[at], error) ||
            !rc_stream_describe(&own, row, sampling, r->traits[at], said->arena, &said->recognised,
                                &said->advice, error))
            return false;
    }
    return true;
}

static bool settle_episode(void *context, rc_episode *e, rc_error *error) {
    const recognition *r = context;
    const rc_spec *spec = r->indexer->spec;
    for (int32_t i = 0, at = e->item * spec->stream_count; i < spec->stream_count; i++, at++) {
        const rc_stream_spec *own = &spec->items[e->item].streams[i];
        rc_stream *stream = &e->streams[i];
        stream->kinds = r->kinds[at];
        /* Only a doubt about the whole item makes it worth asking about this episode. */
        if (rc_leaves_rows(r->samplings[at]) &&
            !rc_stream_refuse_doubts(own, &stream->view, r->samplings[at], r->traits[at],
                                     e->has_delta_actions, error) &&
            !rc_stream_refuse_doubts(own, &stream->view, rc_episode_sampling(spec, e, i),
                                     r->traits[at], e->has_delta_actions, error))
            return false;
    }
    return true;
}

bool rc_recognise_streams(rc_indexer *indexer, rc_error *error) {
    rc_index *index = indexer->index;
    size_t count = (size_t)indexer->spec->item_count * index->stream_count;
    rc_arena scratch = {0};
    recognition r = {indexer, rc_arena_array(&scratch, count, sizeof *r.samplings),
                     rc_arena_array(&scratch, count, sizeof *r.wanted),
                     rc_arena_array(&scratch, count, sizeof *r.traits),
                     rc_arena_array(&scratch, count, sizeof *r.kinds)};
    bool ok = ((r.samplings && r.wanted && r.traits && r.kinds) || rc_fail_memory(error)) &&
              (!find_samplings(&r) || rc_judge_streams(indexer, r.wanted, r.traits, error));
    for (const rc_episode *e = index->episodes; ok && e < index->episodes + index->episode_count;
         e++)
        ok = (e > index->episodes && e->item == e[-1].item) || settle_item(&r, e, error);
    ok = ok && rc_indexer_sift(indexer, settle_episode, &r, error);
    rc_arena_free(&scratch);
    return ok;
}

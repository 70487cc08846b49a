#include "daemon/survey/init/rehearsal.h"

#include "daemon/dataset/index/build.h"
#include "daemon/dataset/index/padding.h"
#include "daemon/dataset/index/recognition.h"
#include "daemon/engine/schema/precision.h"

static void count_fault(void *context, int32_t item, const rc_file *file, const rc_location *place,
                        const rc_error *fault) {
    (void)item, (void)file, (void)place, (void)fault;
    ++*(int64_t *)context;
}

static bool note_output(rc_store *store, const rc_spec *spec, rc_index *index,
                        const rc_output_spec *output, rc_candidate *candidate, rc_error *error) {
    int32_t stream = output->from[0];
    rc_blurs blurs = {0};
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        candidate->hides_padding = candidate->hides_padding || rc_output_hides_padding(output, e);
        candidate->aliases |=
            rc_stream_aliases(&spec->items[e->item].streams[stream], candidate->stream->traits,
                              rc_episode_sampling(spec, e, stream).rows_per_tick);
        if ((e == index->episodes || e->item != e[-1].item) &&
            !rc_find_blurs(store, index, e, stream, &index->arena, &blurs, error))
            return false;
    }
    candidate->blurs = blurs.count > 0;
    return true;
}

bool rc_rehearse(rc_spec *spec, rc_progress *progress, rc_choice *choice, rc_error *error) {
    rc_store *store;
    rc_index index;
    int64_t faults = 0;
    if (!rc_store_open(&store, error))
        return false;
    /* A short stream is a fault of single episodes. The other doubts are about the spec. */
    rc_spec_accept(spec, ~rc_doubt_bit(RC_DOUBT_SHORT_STREAM));
    rc_index_listener listener = {count_fault, &faults};
    progress->listener = &listener;
    bool is_built = rc_index_build(store, spec, progress, &index, NULL, error);
    progress->listener = NULL;
    bool ok = is_built || error->status != RC_ERROR_RESOURCE;
    const rc_output_spec *output = spec->outputs;
    for (size_t i = 0; is_built && ok && i < choice->count; i++)
        if (choice->candidates[i].standing == RC_STANDING_TAKEN)
            ok = note_output(store, spec, &index, output++, &choice->candidates[i], error);
    if (is_built) {
        if (faults > choice->bad_episodes && rc_are_few(choice->collection, faults))
            choice->bad_episodes = faults;
        rc_index_free(&index);
    }
    rc_store_close(store);
    return ok;
}

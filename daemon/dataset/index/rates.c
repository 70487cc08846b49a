/* Windows that count in rows, over episodes of different rates, span different times. */
#include "daemon/dataset/index/indexer.h"

/* Above what jitter does to the median of this many steps, and under 25 against 30 Hz. */
static const double tolerated_ratio = 1.15;
enum { FEWEST_STAMPS = 8 };

/* Between its anchors, in seconds; 0 if that is not known. */
static double anchor_step(const rc_episode *episode) {
    const rc_clock *clock = &episode->anchors.clock;
    if (!episode->in_seconds || episode->anchor_stream < 0 || episode->samples == 0 ||
        (clock->stamps && clock->count < FEWEST_STAMPS))
        return 0;
    return episode->streams[episode->anchor_stream].step;
}

static bool counts_in_rows(const rc_output_spec *output) {
    for (int32_t i = 0; output->hz == 0 && i < output->step_count; i++)
        if (output->steps[i] != 0)
            return true;
    return false;
}

bool rc_warn_of_rates(const rc_spec *spec, rc_index *index, rc_error *error) {
    const rc_output_spec *output = spec->outputs, *end = output + spec->output_count;
    while (output < end && !counts_in_rows(output))
        output++;
    const rc_episode *fast = NULL, *slow = NULL;
    for (int32_t i = 0; output < end && i < index->episode_count; i++) {
        const rc_episode *e = &index->episodes[i];
        if (anchor_step(e) <= 0)
            continue;
        fast = !fast || anchor_step(e) < anchor_step(fast) ? e : fast;
        slow = !slow || anchor_step(e) > anchor_step(slow) ? e : slow;
    }
    if (!fast || anchor_step(slow) <= tolerated_ratio * anchor_step(fast))
        return true;
    rc_spec_error(
        spec, output->line, error,
        "the steps of '%s' count rows, but %s in %s has %.3g Hz and %s in %s has %.3g Hz, "
        "so its windows span different times; give it one rate with `hz: %.3g`",
        output->name, slow->name, slow->file->path, 1 / anchor_step(slow), fast->name,
        fast->file->path, 1 / anchor_step(fast), 1 / anchor_step(slow));
    return rc_index_warn(index, error, "%s", error->message);
}

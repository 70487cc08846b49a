#include "daemon/resample/restate.h"

#include "daemon/dataset/stated.h"

#include <math.h>
#include <stdlib.h>

typedef enum quantity { LENGTH, SURE_LENGTH, EPISODES, RATE, PERIOD } quantity;

/* An attribute changes only if it had the old value, unless loaders depend on it. The rates that
 * robocached itself reads are in dataset/stated.c. */
static const struct {
    const char *name;
    quantity quantity;
} attributes[] = {
    {"num_samples", SURE_LENGTH}, /* robomimic and its relatives */
    {"total", SURE_LENGTH},
    {"total_steps", SURE_LENGTH}, /* Minari */
    {"NROWS", LENGTH},            /* PyTables */
    {"total_samples", LENGTH},
    {"length", LENGTH},
    {"episode_len", LENGTH},
    {"episode_length", LENGTH},
    {"num_steps", LENGTH},
    {"num_frames", LENGTH},
    {"num_demos", EPISODES},
    {"num_episodes", EPISODES},
    {"total_episodes", EPISODES},
    {"control_freq", RATE},
    {"frequency", RATE},
    {"freq", RATE},
    {"rate", RATE},
    {"frame_rate", RATE},
    {"sample_rate", RATE},
    {"sampling_rate", RATE},
    {"dt", PERIOD},
};

void rc_totals_add(rc_totals *totals, rc_lengths lengths) {
    totals->hz = totals->episodes == 0 || totals->hz == lengths.hz ? lengths.hz : 0;
    totals->before += lengths.before;
    totals->after += lengths.after;
    totals->episodes++;
}

static double new_value(quantity kind, double old, rc_totals totals, double hz) {
    if (kind == EPISODES)
        return old == (double)(totals.episodes + totals.left_out) ? (double)totals.episodes : old;
    if (kind == RATE || kind == PERIOD) {
        bool was_true = fabs((kind == RATE ? old : 1 / old) / totals.hz - 1) < 1e-6;
        return !was_true || totals.hz == hz ? old : kind == RATE ? hz : 1 / hz;
    }
    /* It may count the observations, or the steps between them. */
    for (int64_t more = -1; more <= 1; more++)
        if (old == (double)(totals.before + more * totals.episodes))
            return (double)(totals.after + more * totals.episodes);
    return kind == SURE_LENGTH && (totals.after != totals.before || totals.left_out)
               ? (double)totals.after
               : old;
}

bool rc_restate(const rc_run *run, const rc_replica *replica, const char *path, rc_totals totals,
                rc_error *error) {
    rc_arena scratch = {0};
    rc_tree tree = {replica->store, replica->source, &scratch};
    double hz = run->asked->hz;
    bool ok = rc_stated_rewrite(&tree, replica, path, hz, error);
    for (size_t i = 0; ok && i < sizeof attributes / sizeof *attributes; i++) {
        const char *text = NULL;
        ok = rc_tree_attribute(&tree, path, attributes[i].name, &text, error);
        char *rest = NULL;
        double old = text ? strtod(text, &rest) : 0;
        if (!ok || !text || rest == text || *rest)
            continue;
        double value = new_value(attributes[i].quantity, old, totals, hz);
        ok = value == old || rc_replica_set_number(replica, path, attributes[i].name, value, error);
    }
    rc_arena_free(&scratch);
    return ok;
}

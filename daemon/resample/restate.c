#include "daemon/resample/restate.h"

#include "daemon/base/text.h"
#include "daemon/dataset/stated.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum quantity { LENGTH, EPISODES, RATE, PERIOD } quantity;

/* Recorded stamps keep their nominal rate no better than this. */
static const double rate_tolerance = 0.05;

/* Each changes only if it had the old value. The rates that robocached itself reads from attributes
 * are in dataset/stated.c, and change in any case. */
static const struct {
    const char *name;
    quantity quantity;
} attributes[] = {
    {"num_samples", LENGTH}, /* robomimic and its relatives */
    {"total", LENGTH},
    {"total_steps", LENGTH}, /* Minari */
    {"NROWS", LENGTH},       /* PyTables */
    {"total_samples", LENGTH},
    {"length", LENGTH},
    {"episode_len", LENGTH},
    {"episode_length", LENGTH},
    {"num_steps", LENGTH},
    {"num_frames", LENGTH},
    {"num_demos", EPISODES},
    {"num_episodes", EPISODES},
    {"total_episodes", EPISODES},
    {"fps", RATE},
    {"hz", RATE},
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
    totals->hz = totals->episodes == 0                                          ? lengths.hz
                 : fabs(lengths.hz - totals->hz) <= rate_tolerance * totals->hz ? totals->hz
                                                                                : 0;
    totals->before += lengths.before;
    totals->after += lengths.after;
    totals->episodes++;
}

/* NaN where it did not state the old value. */
static double new_value(quantity kind, double old, rc_totals totals, double hz) {
    if (kind == RATE || kind == PERIOD) {
        double stated = kind == RATE ? old : 1 / old;
        return fabs(stated / hz - 1) < 1e-6                        ? old
               : !(fabs(stated / totals.hz - 1) <= rate_tolerance) ? NAN
               : kind == RATE                                      ? hz
                                                                   : 1 / hz;
    }
    /* It may count the observations, or the steps between them. */
    for (int64_t more = -1; kind == LENGTH && more <= 1; more++)
        if (old == (double)(totals.before + more * totals.episodes))
            return (double)(totals.after + more * totals.episodes);
    /* The lengths of episodes that were left out are not known. */
    if (kind == LENGTH && totals.left_out > 0 && old > (double)totals.before)
        return (double)totals.after;
    return kind == EPISODES && old == (double)(totals.episodes + totals.left_out)
               ? (double)totals.episodes
               : NAN;
}

static bool is_stated_rate(const char *name) {
    return strcmp(name, "fps") == 0 || strcmp(name, "hz") == 0;
}

static void remark_stale(rc_run *run, const char *name, double old, rc_totals totals) {
    if (totals.before != totals.after && old != (double)(totals.episodes + totals.left_out))
        rc_remarks_add(&run->remarks, RC_REMARK_STALE, name, 0);
}

bool rc_restate(rc_run *run, const rc_replica *replica, const char *path, rc_totals totals,
                rc_error *error) {
    rc_arena scratch = {0};
    rc_tree tree = {replica->store, replica->source, &scratch};
    double hz = run->conversion->hz;
    bool has_any;
    bool ok = rc_tree_has_attributes(&tree, path, &has_any, error) &&
              (!has_any || rc_stated_rewrite(&tree, replica, path, hz, error));
    for (size_t i = 0; ok && has_any && i < sizeof attributes / sizeof *attributes; i++) {
        const char *name = attributes[i].name, *text = NULL;
        ok = is_stated_rate(name) || rc_tree_attribute(&tree, path, name, &text, error);
        char *rest = NULL;
        double old = text ? strtod(text, &rest) : 0;
        if (!ok || !text || rest == text || *rest)
            continue;
        double value = new_value(attributes[i].quantity, old, totals, hz);
        if (isnan(value))
            remark_stale(run, name, old, totals);
        else if (value != old)
            ok = rc_replica_set_number(replica, path, name, value, error);
    }
    rc_arena_free(&scratch);
    return ok;
}

bool rc_restate_single(rc_run *run, const rc_replica *replica, const rc_array *array,
                       rc_totals totals, rc_error *error) {
    const char *name = rc_last_part(array->object);
    size_t i = 0, count = sizeof attributes / sizeof *attributes;
    while (i < count && strcmp(name, attributes[i].name) != 0)
        i++;
    if (i == count || array->rows > 1 || array->holds != RC_HOLDS_NUMBERS ||
        array->row.elements != 1)
        return true;
    rc_arena scratch = {0};
    rc_view view = {0};
    long double old = 0;
    bool ok = rc_array_open(&(rc_tree){replica->store, replica->source, &scratch}, array->object,
                            NULL, true, &view.array, error);
    view.row = view.array.row;
    if (ok && !view.array.fault && (ok = rc_view_read_column(replica->store, &view, &old, error))) {
        double value = new_value(attributes[i].quantity, (double)old, totals, run->conversion->hz);
        if (isnan(value))
            remark_stale(run, name, (double)old, totals);
        else if (value != (double)old)
            ok = rc_replica_overwrite(replica, &view.array, &value, error);
    }
    rc_arena_free(&scratch);
    return ok;
}

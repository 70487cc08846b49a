#include "daemon/resample/restate.h"

#include "daemon/base/text.h"
#include "daemon/containers/layouts/metadata.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Recorded stamps keep their nominal rate no better than this. */
static const double rate_tolerance = 0.05;

void rc_totals_add(rc_totals *totals, rc_lengths lengths) {
    totals->hz = totals->episodes == 0                                          ? lengths.hz
                 : fabs(lengths.hz - totals->hz) <= rate_tolerance * totals->hz ? totals->hz
                                                                                : 0;
    totals->before += lengths.before;
    totals->after += lengths.after;
    totals->episodes++;
}

double rc_restated(rc_quantity kind, double old, rc_totals totals, double hz) {
    if (kind == RC_QUANTITY_RATE || kind == RC_QUANTITY_PERIOD) {
        double stated = kind == RC_QUANTITY_RATE ? old : 1 / old;
        return fabs(stated / hz - 1) < 1e-6                        ? old
               : !(fabs(stated / totals.hz - 1) <= rate_tolerance) ? NAN
               : kind == RC_QUANTITY_RATE                          ? hz
                                                                   : 1 / hz;
    }
    /* It may count the observations, or the steps between them. */
    for (int64_t more = -1; kind == RC_QUANTITY_LENGTH && more <= 1; more++)
        if (old == (double)(totals.before + more * totals.episodes))
            return (double)(totals.after + more * totals.episodes);
    /* The lengths of episodes that were left out are not known. */
    if (kind == RC_QUANTITY_LENGTH && totals.left_out > 0 && old > (double)totals.before)
        return (double)totals.after;
    return kind == RC_QUANTITY_EPISODES && old == (double)(totals.episodes + totals.left_out)
               ? (double)totals.episodes
               : NAN;
}

static void remark_stale(rc_run *run, const char *name, double old, rc_totals totals) {
    if (totals.before != totals.after && old != (double)(totals.episodes + totals.left_out))
        rc_remarks_add(&run->remarks, RC_REMARK_STALE, name, 0);
}

bool rc_restate(rc_run *run, const rc_output_file *replica, const char *path, rc_totals totals,
                rc_error *error) {
    rc_arena scratch = {0};
    rc_tree tree = {replica->store, replica->source, &scratch};
    double hz = run->conversion->hz;
    rc_names names = {0};
    bool has_any;
    bool ok = rc_tree_has_attributes(&tree, path, &has_any, error) &&
              (!has_any || (rc_metadata_rewrite(&tree, replica, path, hz, error) &&
                            rc_tree_list_attributes(&tree, path, &names, error)));
    for (size_t i = 0; ok && i < names.count; i++) {
        const char *name = names.names[i], *text = NULL;
        rc_quantity quantity = rc_states_rate(name) ? RC_QUANTITY_NONE : rc_quantity_of(name);
        ok = quantity == RC_QUANTITY_NONE || rc_tree_attribute(&tree, path, name, &text, error);
        char *rest = NULL;
        double old = text ? strtod(text, &rest) : 0;
        if (!ok || !text || rest == text || *rest)
            continue;
        double value = rc_restated(quantity, old, totals, hz);
        if (isnan(value))
            remark_stale(run, name, old, totals);
        else if (value != old)
            ok = rc_output_file_set_number(replica, path, name, value, error);
    }
    rc_arena_free(&scratch);
    return ok;
}

bool rc_restate_single(rc_run *run, const rc_output_file *replica, const rc_array *array,
                       rc_totals totals, rc_error *error) {
    const char *name = rc_last_part(array->object);
    rc_quantity quantity = rc_quantity_of(name);
    if (quantity == RC_QUANTITY_NONE || array->rows > 1 || array->holds != RC_HOLDS_NUMBERS ||
        array->row.elements != 1)
        return true;
    rc_arena scratch = {0};
    rc_view view = {0};
    long double old = 0;
    bool ok = rc_array_open(&(rc_tree){replica->store, replica->source, &scratch}, array->object,
                            NULL, true, &view.array, error);
    view.row = view.array.row;
    if (ok && !view.array.fault && (ok = rc_view_read_column(replica->store, &view, &old, error))) {
        double value = rc_restated(quantity, (double)old, totals, run->conversion->hz);
        if (isnan(value))
            remark_stale(run, name, (double)old, totals);
        else if (value != (double)old)
            ok = rc_output_file_overwrite(replica, &view.array, &value, error);
    }
    rc_arena_free(&scratch);
    return ok;
}

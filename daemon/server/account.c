#include "daemon/server/account.h"

#include "daemon/base/log.h"

#include <math.h>

enum { WINDOW_SECONDS = 5 };

void rc_figures_add(rc_figures *sum, const rc_figures *more) {
    sum->batches += more->batches;
    sum->samples += more->samples;
    for (int phase = 0; phase < RC_PHASE_COUNT; phase++) {
        sum->waited[phase] += more->waited[phase];
        sum->meter.seconds[phase] += more->meter.seconds[phase];
    }
    for (int count = 0; count < RC_COUNT_COUNT; count++)
        sum->meter.counts[count] += more->meter.counts[count];
}

void rc_account_start(rc_account *account, const rc_meter *meter) {
    account->figures.meter = rc_meter_read(meter);
    account->older = account->newer = account->latest = (rc_credit_mark){.time = rc_seconds()};
}

/* A trainer waits for all of these, in calls that its own count leaves out. */
static bool is_always_awaited(int phase) {
    return phase == RC_PHASE_INDEX || phase == RC_PHASE_STATISTICS;
}

/* Shares the wait among the phases, as they shared the worker's time since the last credit. */
static void share_out(rc_figures *figures, const rc_meter_reading *now, double wait) {
    double spent[RC_PHASE_COUNT], busy = 0;
    for (int phase = 0; phase < RC_PHASE_COUNT; phase++) {
        double seconds = now->seconds[phase] - figures->meter.seconds[phase];
        busy += spent[phase] = is_always_awaited(phase) ? 0 : fmax(seconds, 0);
    }
    double explained = fmin(wait, busy);
    for (int phase = 0; explained > 0 && phase < RC_PHASE_COUNT; phase++)
        figures->waited[phase] += explained * spent[phase] / busy;
    figures->waited[RC_PHASE_IDLE] += wait - explained;
    figures->meter = *now;
}

void rc_account_credit(rc_account *account, const rc_meter *meter, uint64_t samples,
                       double waited) {
    rc_credit_mark last = account->latest;
    rc_credit_mark now = {rc_seconds(), fmax(waited, last.waited), last.returned + samples};
    rc_meter_reading reading = rc_meter_read(meter);
    share_out(&account->figures, &reading, now.waited - last.waited);
    account->last_pause = now.time - last.time;
    account->latest = now;
    if (now.time - account->newer.time >= WINDOW_SECONDS) {
        account->older = account->newer;
        account->newer = now;
    }
}

rc_figures rc_account_figures(const rc_account *account, const rc_meter *meter) {
    rc_figures figures = account->figures;
    figures.meter = rc_meter_read(meter);
    for (int phase = 0; phase < RC_PHASE_COUNT; phase++)
        if (is_always_awaited(phase))
            figures.waited[phase] = figures.meter.seconds[phase];
    return figures;
}

/* From credit to credit, since a slow trainer returns many batches at once, and seldom. */
rc_pace rc_account_pace(const rc_account *account) {
    const rc_credit_mark *from = &account->older, *to = &account->latest;
    double span = to->time - from->time;
    if (span <= 0 || rc_seconds() - to->time > WINDOW_SECONDS + 2 * account->last_pause)
        return (rc_pace){0};
    return (rc_pace){(double)(to->returned - from->returned) / span,
                     fmin((to->waited - from->waited) / span, 1)};
}

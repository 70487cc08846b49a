/* What one client has been given, how long it has waited, and for what. Only the loop calls it. */
#pragma once

#include "daemon/engine/meter.h"

/* Figures that only grow, and that add up over clients. */
typedef struct rc_figures {
    uint64_t batches, samples;     /* sent */
    double waited[RC_PHASE_COUNT]; /* by the phase that the worker was in, which may be idle */
    rc_meter_reading meter;
} rc_figures;

void rc_figures_add(rc_figures *sum, const rc_figures *more);

typedef struct rc_credit_mark {
    double time, waited;
    uint64_t returned; /* samples */
} rc_credit_mark;

/* Starts out zeroed. */
typedef struct rc_account {
    rc_figures figures; /* with the meter as it was at the last credit */
    rc_credit_mark older, newer, latest;
    double last_pause; /* between credits */
} rc_account;

/* When the client is told that its loader is open. */
void rc_account_start(rc_account *account, const rc_meter *meter);

/* `waited` is all that the client has waited for batches, by its own clock. */
void rc_account_credit(rc_account *account, const rc_meter *meter, uint64_t samples, double waited);

rc_figures rc_account_figures(const rc_account *account, const rc_meter *meter);

/* Over the last few seconds. Both are 0 for a client that has stopped reading. */
typedef struct rc_pace {
    double samples_per_second, waiting_share;
} rc_pace;

rc_pace rc_account_pace(const rc_account *account);

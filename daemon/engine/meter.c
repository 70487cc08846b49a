#include "daemon/engine/meter.h"

#include "daemon/base/log.h"
#include "kernels/trace.h"

static const char *const phase_names[RC_PHASE_COUNT] = {
    "idle", "index", "statistics", "plan", "read", "decode", "upload", "kernels",
};

const char *rc_phase_name(rc_phase phase) {
    return phase_names[phase];
}

/* Twice the nanoseconds, plus one. A phase's clock subtracts this when it starts and adds it when
 * it stops, so it is odd while it runs, and a reader needs only one load. */
static int64_t moment(void) {
    return 2 * (int64_t)(rc_seconds() * 1e9) + 1;
}

rc_phase rc_meter_enter(rc_meter *meter, rc_phase phase) {
    rc_phase left = meter->phase;
    if (left == phase)
        return left;
    int64_t now = moment();
    if (left != RC_PHASE_IDLE) {
        meter->clocks[left] += now;
        rc_trace_end();
    }
    meter->phase = phase;
    if (phase != RC_PHASE_IDLE) {
        meter->clocks[phase] -= now;
        rc_trace_begin(phase_names[phase]);
    }
    return left;
}

rc_meter_reading rc_meter_read(const rc_meter *meter) {
    rc_meter_reading reading = {.phase = meter->phase};
    for (int i = 0; i < RC_PHASE_COUNT; i++) {
        int64_t clock = meter->clocks[i];
        reading.seconds[i] = (double)(clock % 2 ? clock + moment() : clock) * 0.5e-9;
    }
    for (int i = 0; i < RC_COUNT_COUNT; i++)
        reading.counts[i] = meter->counts[i];
    return reading;
}

#include "daemon/engine/meter.h"

#include "daemon/base/log.h"
#include "kernels/trace.h"

static const char *const stage_names[RC_STAGE_COUNT] = {
    "idle", "index", "statistics", "plan", "read", "decode", "upload", "kernels",
};

const char *rc_stage_name(rc_stage stage) {
    return stage_names[stage];
}

/* Twice the nanoseconds, plus one. A stage's clock subtracts this when it starts and adds it when
 * it stops, so it is odd while it runs, and a reader needs only one load. */
static int64_t moment(void) {
    return 2 * (int64_t)(rc_seconds() * 1e9) + 1;
}

rc_stage rc_meter_enter(rc_meter *meter, rc_stage stage) {
    rc_stage left = meter->stage;
    if (left == stage)
        return left;
    int64_t now = moment();
    if (left != RC_STAGE_IDLE) {
        meter->clocks[left] += now;
        rc_trace_end();
    }
    meter->stage = stage;
    if (stage != RC_STAGE_IDLE) {
        meter->clocks[stage] -= now;
        rc_trace_begin(stage_names[stage]);
    }
    return left;
}

rc_meter_reading rc_meter_read(const rc_meter *meter) {
    rc_meter_reading reading = {.stage = meter->stage};
    for (int i = 0; i < RC_STAGE_COUNT; i++) {
        int64_t clock = meter->clocks[i];
        reading.seconds[i] = (double)(clock % 2 ? clock + moment() : clock) * 0.5e-9;
    }
    for (int i = 0; i < RC_COUNT_COUNT; i++)
        reading.counts[i] = meter->counts[i];
    return reading;
}

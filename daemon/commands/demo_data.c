#include "daemon/commands/demo_data.h"

#include "daemon/containers/hdf5/writing/writer.h"
#include "daemon/sampler/permutation.h"
#include "daemon/spec/spec.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const rc_demo_sensor rc_demo_sensors[RC_DEMO_SENSORS] = {
    {"state", "arm/joints", "arm/stamp_us", 100, 7, 0, 1000000, -1, 2, 20},
    {"force", "wrist/wrench", "wrist/stamp_ns", 500, 6, 0.5, 1000000000, -31, 32, 200},
    {"action", "teleop/command", "teleop/time", 30, 7, 0.1, 1, 0, 16, 20},
};

enum { ANCHOR_HZ = 20 };
static const int64_t first_second = 1700000000;

double rc_demo_truth(const rc_demo_sensor *sensor, int64_t episode, int column, double seconds) {
    return sin((0.8 + 0.3 * column) * (seconds + sensor->lead) + 0.7 * (double)episode + column);
}

/* Real sensors are never quite on time. */
static double jitter(int episode, const rc_demo_sensor *sensor, int row) {
    uint64_t key = (uint64_t)episode * RC_DEMO_SENSORS + (uint64_t)(sensor - rc_demo_sensors);
    return row ? 0.4 * ((double)rc_permute((uint64_t)row, 1 << 16, key) / (1 << 16) - 0.5) : 0;
}

static bool write_sensor(rc_writer *writer, int episode, const rc_demo_sensor *sensor,
                         rc_error *error) {
    int rows = (int)((6 + episode % 5) * sensor->hz);
    float *values = malloc((size_t)rows * sensor->columns * sizeof *values);
    union {
        double seconds;
        int64_t ticks;
    } *stamps = malloc((size_t)rows * sizeof *stamps);
    bool ok = (values && stamps) || rc_fail_memory(error);
    int64_t start = first_second + 60 * (int64_t)episode;
    for (int row = 0; ok && row < rows; row++) {
        double seconds = (row + jitter(episode, sensor, row)) / sensor->hz;
        if (sensor->per_second == 1)
            stamps[row].seconds = (double)start + seconds;
        else
            stamps[row].ticks =
                start * sensor->per_second + llround(seconds * (double)sensor->per_second);
        for (int column = 0; column < sensor->columns; column++)
            values[row * sensor->columns + column] =
                (float)rc_demo_truth(sensor, episode, column, seconds);
    }
    char group[32];
    snprintf(group, sizeof group, "data/demo_%d", episode);
    int64_t shape[] = {rows, sensor->columns};
    ok = ok && rc_writer_add(writer, group, sensor->values, RC_FLOAT32, 2, shape, values, error) &&
         rc_writer_add(writer, group, sensor->stamps,
                       sensor->per_second == 1 ? RC_FLOAT64 : RC_INT64, 1, shape, stamps, error);
    free(stamps);
    free(values);
    return ok;
}

static bool write_spec(const char *path, rc_error *error) {
    FILE *file = fopen(path, "wxe");
    if (!file)
        return rc_fail(error, RC_ERROR_DATA, "cannot create %s: %s", path, strerror(errno));
    const rc_demo_sensor *end = rc_demo_sensors + RC_DEMO_SENSORS;
    fputs("data: demo.hdf5\nstreams:\n", file);
    for (const rc_demo_sensor *s = rc_demo_sensors; s < end; s++)
        fprintf(file, "  %s: {time: {path: %s, unit: %s}}  # about %g Hz\n", s->values, s->stamps,
                rc_time_unit_name(s->per_second), s->hz);
    fprintf(file, "anchors: {hz: %d}\noutputs:\n", ANCHOR_HZ);
    for (const rc_demo_sensor *s = rc_demo_sensors; s < end; s++)
        fprintf(file, "  %s: {from: %s, steps: {start: %d, count: %d}, hz: %g}\n", s->output,
                s->values, s->first_step, s->steps, s->step_hz);
    return fclose(file) == 0 ||
           rc_fail(error, RC_ERROR_RESOURCE, "cannot write %s: %s", path, strerror(errno));
}

bool rc_demo_write(const char *folder, rc_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/spec.yaml", folder);
    if (!write_spec(path, error))
        return false;
    snprintf(path, sizeof path, "%s/demo.hdf5", folder);
    rc_writer *writer;
    if (!rc_writer_open(path, &writer, error))
        return false;
    bool ok = true;
    for (int episode = 0; episode < RC_DEMO_EPISODES; episode++)
        for (int sensor = 0; ok && sensor < RC_DEMO_SENSORS; sensor++)
            ok = write_sensor(writer, episode, &rc_demo_sensors[sensor], error);
    return rc_writer_close(writer, ok ? error : NULL) && ok;
}

/* The demo's dataset: a simulated arm whose sensors run at three rates. Every signal is a known
 * function of time, so what the daemon serves can be checked against the truth. */
#pragma once

#include "proto/error.h"

#include <stdint.h>

enum { RC_DEMO_EPISODES = 24 };

typedef struct rc_demo_sensor {
    const char *output; /* in the demo's spec */
    const char *values, *stamps;
    double hz;
    int columns;
    double lead;        /* seconds by which its signal runs ahead of the joints' */
    int64_t per_second; /* of its stamps, which are whole numbers unless this is 1 */
    /* Its window in the demo's spec. */
    int first_step, steps;
    double step_hz;
} rc_demo_sensor;

enum { RC_DEMO_SENSORS = 3 };
extern const rc_demo_sensor rc_demo_sensors[RC_DEMO_SENSORS];

/* `seconds` count from the episode's first stamp, which all its sensors share. */
double rc_demo_truth(const rc_demo_sensor *sensor, int64_t episode, int column, double seconds);

/* Writes demo.hdf5 and spec.yaml into a folder that has neither. */
bool rc_demo_write(const char *folder, rc_error *error);

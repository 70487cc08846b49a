/* The whole way of a batch in one command: write a dataset, start a daemon, read as a trainer. */
#include "client/c/robocached.h"
#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/daemon_process.h"
#include "daemon/commands/demo_data.h"
#include "daemon/commands/flags.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH_SIZE = 256, TIMED_EPOCHS = 50 };

/* What a straight line between two rows of the slowest sensor can miss its fastest curve by. */
static const double allowed_miss = 2.5e-3;

static const char about[] =
    "usage: robocached demo [FLAGS]\n\n"
    "Writes a small dataset with three clocks, serves it, and reads it as a trainer would.\n\n"
    "Example:\n"
    "  robocached demo --output my-demo\n";

/* NaN counts as the worst miss of all. */
static double worst_miss(const rc_batch *batch, const rc_demo_sensor *sensor) {
    char mask[64];
    snprintf(mask, sizeof mask, "%s_is_pad", sensor->output);
    const float *value = rc_batch_tensor(batch, sensor->output)->data;
    const bool *is_pad = rc_batch_tensor(batch, mask)->data;
    const int64_t *episodes = rc_batch_tensor(batch, "episode_index")->data;
    const double *anchors = rc_batch_tensor(batch, "timestamp")->data;
    double worst = 0;
    for (int32_t i = 0; i < rc_batch_size(batch); i++) {
        for (int step = 0; step < sensor->steps; step++, is_pad++) {
            double seconds = anchors[i] + (sensor->first_step + step) / sensor->step_hz;
            for (int column = 0; column < sensor->columns; column++, value++) {
                double miss = fabs(*value - rc_demo_truth(sensor, episodes[i], column, seconds));
                if (!*is_pad)
                    worst = isnan(miss) ? INFINITY : fmax(worst, miss);
            }
        }
    }
    return worst;
}

/* With `worst`, also compares each batch with the truth. */
static bool read_epoch(rc_loader *loader, double *worst, rc_error *error) {
    rc_batch *batch;
    rc_status status;
    while ((status = rc_next(loader, RC_FOREVER, &batch, error)) == RC_OK) {
        for (int i = 0; worst && i < RC_DEMO_SENSORS; i++)
            *worst = fmax(*worst, worst_miss(batch, &rc_demo_sensors[i]));
        if (rc_release(batch, NULL, error) != RC_OK)
            return false;
    }
    return status == RC_END_OF_EPOCH;
}

static bool train(rc_loader *loader, rc_error *error) {
    printf("An epoch has %" PRId64 " samples from %zu episodes. Each batch holds:\n\n",
           rc_num_samples(loader), rc_num_episodes(loader));
    for (size_t i = 0; i < rc_num_tensors(loader); i++) {
        const DLTensor *form = rc_tensor_form(loader, i);
        printf("  %-14s %s\n", rc_tensor_name(loader, i),
               rc_shape_text(form->shape, form->ndim).text);
    }
    double worst = 0;
    if (!read_epoch(loader, &worst, error))
        return false;
    if (worst > allowed_miss)
        return rc_fail(error, RC_ERROR_DATA, "a value is %g away from the true signal", worst);
    printf("\nEvery value is within %.1e of the signal that the sensors sampled.\n", worst);

    double start = rc_seconds();
    for (int epoch = 0; epoch < TIMED_EPOCHS; epoch++)
        if (!read_epoch(loader, NULL, error))
            return false;
    double seconds = rc_seconds() - start;
    printf("Read %d more epochs in %.2f s: %.0f samples a second.\n", TIMED_EPOCHS, seconds,
           (double)rc_num_samples(loader) * TIMED_EPOCHS / seconds);
    return true;
}

static void print_spec(const char *path) {
    printf(
        "The sensors of a simulated arm run at three rates. This spec puts them on one clock:\n\n");
    FILE *file = fopen(path, "re");
    for (char line[256]; file && fgets(line, sizeof line, file);)
        printf("  %s", line);
    if (file)
        fclose(file);
    putchar('\n');
}

static bool write_and_read(const char *folder, const char *endpoint, rc_error *error) {
    char spec[PATH_MAX];
    snprintf(spec, sizeof spec, "%s/spec.yaml", folder);
    if (!rc_demo_write(folder, error))
        return false;
    print_spec(spec);
    rc_options options = RC_OPTIONS_INIT;
    options.spec_path = spec;
    options.endpoint = endpoint;
    options.batch_size = BATCH_SIZE;
    options.world = 1;
    rc_loader *loader = NULL;
    bool ok = rc_open(&options, &loader, error) == RC_OK && train(loader, error);
    rc_close(loader);
    return ok;
}

static void remove_scratch(char *folder) {
    FTS *walk = fts_open((char *const[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return;
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info != FTS_D)
            remove(entry->fts_path);
    fts_close(walk);
}

int rc_command_demo(int argc, char **argv) {
    rc_engine_options engine;
    const char *output = NULL;
    const rc_flag flags[] = {
        {"output", "FOLDER", "keep the dataset and its spec there", rc_flag_text, &output},
        {0},
    };
    int status =
        rc_parse_flags(argc, argv, &(rc_usage){.about = about, .flags = flags, .engine = &engine});
    if (status != RC_FLAGS_PARSED)
        return status;
    setvbuf(stdout, NULL, _IOLBF, 0); /* keeps its place among the daemon's lines */

    /* Not TMPDIR, which can be too long for a socket's path. */
    char scratch[] = "/tmp/robocached-demo-XXXXXX", endpoint[64];
    if ((output && mkdir(output, 0777) != 0 && errno != EEXIST) || !mkdtemp(scratch)) {
        rc_log("error: cannot create %s: %s", output ? output : scratch, strerror(errno));
        return RC_EXIT_FAULT;
    }
    snprintf(endpoint, sizeof endpoint, "ipc://%s/socket", scratch);
    pid_t daemon = rc_fork_daemon(&engine, (rc_server_options){.endpoint = endpoint}, false);
    bool ok = daemon > 0;
    if (ok) {
        rc_error error;
        if (!(ok = write_and_read(output ? output : scratch, endpoint, &error)))
            rc_log("error: %s", error.message);
        int outcome = 0;
        kill(daemon, SIGTERM);
        waitpid(daemon, &outcome, 0);
        ok &= outcome == 0;
    }
    remove_scratch(scratch);
    if (ok && output)
        printf("The dataset and its spec are in %s.\n", output);
    return ok ? RC_EXIT_OK : RC_EXIT_FAULT;
}

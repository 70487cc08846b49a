#include "client/c/options.h"

#include "proto/environment.h"
#include "proto/wire.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The size of rc_options in the first release. */
enum { OLDEST_SIZE = offsetof(rc_options, server_key) + sizeof(void *) };

/* Otherwise a field that is added later could lie in an old program's padding. */
_Static_assert(sizeof(rc_options) == offsetof(rc_options, stats_text) + sizeof(void *),
               "rc_options must end with its last field");

static bool read_variable(const char *name, int32_t *value, rc_error *error) {
    const char *text = getenv(name);
    if (*value != RC_FROM_ENVIRONMENT || !text)
        return true;
    char *rest;
    long number = strtol(text, &rest, 10);
    if (rest == text || *rest || number < 0 || number > INT32_MAX)
        return rc_fail(error, RC_ERROR_USAGE, "the variable %s is '%s', which is no count", name,
                       text);
    *value = (int32_t)number;
    return true;
}

/* Slurm numbers the batch script, salloc's shell and the like from 0xfffffff1, and prints that
 * with or without a sign. Older releases give a batch script no step. */
static bool is_numbered_step(void) {
    const char *step = getenv("SLURM_STEP_ID");
    return step ? (uint32_t)strtoll(step, NULL, 10) <= 0xfffffff0 : !getenv("SLURM_JOB_ID");
}

/* An srun that is typed into that shell passes the variable on, but its tasks read no terminal. */
static bool is_pty_shell(void) {
    if (!getenv("SLURM_PTY_PORT"))
        return false;
    char input[64], target[16] = "";
    snprintf(input, sizeof input, "/proc/%.20s/fd/0", rc_getenv("SLURM_TASK_PID", "0"));
    return readlink(input, target, sizeof target - 1) < 0 || strncmp(target, "/dev/pts/", 9) == 0;
}

/* A script or a shell has a task's variables too, but is one process that should see all the data.
 */
static bool is_slurm_task(void) {
    const char *rank = getenv("SLURM_PROCID");
    return rank && (strcmp(rank, "0") != 0 || (is_numbered_step() && !is_pty_shell()));
}

static bool resolve_ranks(rc_options *options, rc_error *error) {
    if (options->world == 1 && options->rank == RC_FROM_ENVIRONMENT)
        options->rank = 0;
    const char *rank = "RANK", *world = "WORLD_SIZE", *given = getenv(world);
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS";
    const char *task_count = getenv(tasks);
    /* Where the counts differ, something inside a Slurm task has started the ranks. */
    if (!getenv(rank) && is_slurm_task() &&
        (!given || (task_count && strcmp(given, task_count) == 0))) {
        rank = "SLURM_PROCID";
        world = tasks;
    }
    if (!read_variable(rank, &options->rank, error) ||
        !read_variable(world, &options->world, error))
        return false;
    if (options->world == RC_FROM_ENVIRONMENT)
        options->world = 1;
    if (options->rank == RC_FROM_ENVIRONMENT && options->world > 1)
        return rc_fail(error, RC_ERROR_USAGE, "world is %d, but no rank is given, nor is RANK set",
                       options->world);
    if (options->rank == RC_FROM_ENVIRONMENT)
        options->rank = 0;
    return true;
}

rc_status rc_resolve_ranks(int32_t *rank, int32_t *world, rc_error *error) {
    rc_options options = {.rank = *rank, .world = *world};
    rc_error cause;
    bool ok = resolve_ranks(&options, &cause);
    if (ok) {
        *rank = options.rank;
        *world = options.world;
    }
    return rc_to_status(ok, &cause, error);
}

bool rc_options_resolve(const rc_options *given, rc_options *options, rc_error *error) {
    if (!given || given->size < OLDEST_SIZE)
        return rc_fail(error, RC_ERROR_USAGE, "the options must start from RC_OPTIONS_INIT");
    if (given->size > sizeof *options)
        return rc_fail(error, RC_ERROR_USAGE,
                       "the options come from a newer robocached.h than this library, " RC_VERSION);
    *options = (rc_options)RC_OPTIONS_INIT;
    memcpy(options, given, given->size);
    if (!options->spec_path == !options->spec_text)
        return rc_fail(error, RC_ERROR_USAGE, "give either spec_path or spec_text");
    if (options->stats_path && options->stats_text)
        return rc_fail(error, RC_ERROR_USAGE, "give stats_path or stats_text, not both");
    if (options->augment < RC_UNLESS_VALIDATION || options->augment > true)
        return rc_fail(error, RC_ERROR_USAGE,
                       "augment must be true, false or RC_UNLESS_VALIDATION, not %d",
                       options->augment);
    if (options->device < RC_HOST)
        return rc_fail(error, RC_ERROR_USAGE, "device must be a CUDA ordinal or RC_HOST, not %d",
                       options->device);
    if (options->slots < 0 || options->slots > RC_MAX_SLOTS)
        return rc_fail(error, RC_ERROR_USAGE, "slots must be from 0 to %d, not %d", RC_MAX_SLOTS,
                       options->slots);
    if (options->transport != RC_TRANSPORT_AUTO && options->transport != RC_TRANSPORT_FRAMES)
        return rc_fail(error, RC_ERROR_USAGE, "there is no transport %d", options->transport);
    if (options->timeout_ms == 0)
        return rc_fail(error, RC_ERROR_USAGE, "the timeout must not be 0");
    return resolve_ranks(options, error);
}

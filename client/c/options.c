/* The caller's options, completed from their defaults and the launcher's environment. */
#include "client/c/loader.h"

#include <stdlib.h>
#include <string.h>

/* The size of rc_options in the first release. */
enum { OLDEST_SIZE = offsetof(rc_options, server_key) + sizeof(void *) };

/* Otherwise a field that is added later could lie in an old program's padding. */
_Static_assert(sizeof(rc_options) == offsetof(rc_options, server_key) + sizeof(void *),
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

/* A batch script has these variables too, though it is one process that should see all the data. */
static bool is_slurm_task(void) {
    const char *rank = getenv("SLURM_PROCID");
    return rank && !(getenv("SLURM_JOB_ID") && !getenv("SLURM_STEP_ID") && strcmp(rank, "0") == 0);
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

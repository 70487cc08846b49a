#include "daemon/resample/run.h"

#include <stdio.h>
#include <string.h>

enum { MEMORY_BYTES = 768 << 20, NAMES_SAID = 8 };

void rc_run_take_memory(rc_run *run, size_t bytes) {
    pthread_mutex_lock(&run->lock);
    while (run->memory_taken > 0 && run->memory_taken + bytes > MEMORY_BYTES)
        pthread_cond_wait(&run->memory_returned, &run->lock);
    run->memory_taken += bytes;
    pthread_mutex_unlock(&run->lock);
}

void rc_run_return_memory(rc_run *run, size_t bytes) {
    pthread_mutex_lock(&run->lock);
    run->memory_taken -= bytes;
    pthread_cond_broadcast(&run->memory_returned);
    pthread_mutex_unlock(&run->lock);
}

void rc_run_remark(rc_run *run, rc_remark remark, const char *name) {
    rc_names *names = &run->remarks[remark];
    pthread_mutex_lock(&run->lock);
    if (names->count <= NAMES_SAID && !rc_names_contain(*names, name) &&
        rc_names_add(names, rc_arena_format(&run->arena, "%s", name), &run->arena, NULL))
        rc_names_sort(*names);
    pthread_mutex_unlock(&run->lock);
}

void rc_run_say_remarks(const rc_run *run) {
    static const char *const texts[] = {
        [RC_REMARK_COPIED] = "copied as they are, since they do not have their episode's length",
        [RC_REMARK_ROTATION] = "warning: interpolated as plain numbers, which is wrong if they are "
                               "rotations or angles (declare `kinds` in a spec)",
        [RC_REMARK_UNREAD] = "warning: neither resampled nor copied, since they are not HDF5",
    };
    for (int remark = 0; remark < RC_REMARKS; remark++) {
        rc_names names = run->remarks[remark];
        char list[2048] = "";
        for (size_t i = 0, at = 0; i < names.count; i++, at = strlen(list))
            snprintf(list + at, sizeof list - at, "%s%s", i ? ", " : "",
                     i < NAMES_SAID ? names.names[i] : "and more");
        if (names.count)
            run->asked->say("%s: %s", texts[remark], list);
    }
}

bool rc_run_goes_on(const rc_run *run, rc_error *error) {
    return !run->asked->progress->cancelled || rc_fail(error, RC_INTERRUPTED, "interrupted");
}

bool rc_run_skips(const rc_run *run, const char *what, const rc_error *error) {
    bool skips = run->asked->spec->skip_bad_episodes && error->status == RC_ERROR_DATA;
    if (skips)
        run->asked->say("warning: skipped %s: %s", what, error->message);
    return skips;
}

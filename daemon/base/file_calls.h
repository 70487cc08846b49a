/* The calls on files that are under way, so that a file system that hangs can be named. */
#pragma once

#include <limits.h>
#include <stdbool.h>

const char *rc_file_call_begin(const char *path);
void rc_file_call_end(const char *const *outer);

/* Until the block ends, this thread counts as waiting for `path`. Such blocks may nest. */
#define RC_FILE_CALL(path)                                                                         \
    __attribute__((cleanup(rc_file_call_end), unused)) const char *const outer_file_call =         \
        rc_file_call_begin(path)

/* Whether any thread's call has lasted `seconds`. The oldest one's file goes to `path`. */
bool rc_file_call_overdue(double seconds, char path[PATH_MAX]);

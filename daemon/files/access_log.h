/* What a thread's calls into HDF5 run into, and HDF5 does not tell: the files that external links
 * lead to, and failed reads that it answers with "there is no such thing". */
#pragma once

#include "daemon/files/file.h"

/* Zeroed but for `arena`. */
typedef struct rc_access_log {
    rc_arena *arena;
    rc_files linked;
    rc_files missed; /* where HDF5 looked in vain */
    rc_error fault;
} rc_access_log;

/* The calling thread writes to this log from now on; with NULL, to none. */
void rc_access_log_begin(rc_access_log *log);
const rc_access_log *rc_access_log_current(void);

/* Each does nothing without a log. */
void rc_access_log_add(const rc_file *file, bool is_opened);
void rc_access_log_add_fault(const rc_error *fault);

/* Returns `ok`, unless there has been a fault since the last call: that then is the error. */
bool rc_access_log_check(rc_access_log *log, bool ok, rc_error *error);

/* Sorts each list by path, and drops what repeats. Fails if a file was opened in two versions. */
bool rc_access_log_finish(rc_access_log *log, rc_error *error);

/* In a finished list; or NULL. */
const rc_file *rc_access_log_find(rc_files files, const rc_file *file);

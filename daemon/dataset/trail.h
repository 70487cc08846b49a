/* What a thread's calls into HDF5 run into, and HDF5 does not tell: the files that external links
 * lead to, and failed reads that it answers with "there is no such thing". Private to this folder.
 */
#ifndef RC_DATASET_TRAIL_H
#define RC_DATASET_TRAIL_H

#include "daemon/dataset/file.h"

/* Zeroed but for `arena`. */
typedef struct rc_trail {
    rc_arena *arena;
    rc_files linked;
    rc_files missed; /* where HDF5 looked in vain */
    rc_error fault;
} rc_trail;

/* The calling thread leaves this trail from now on. NULL leaves none. */
void rc_trail_begin(rc_trail *trail);
const rc_trail *rc_trail_current(void);

/* Each does nothing without a trail. */
void rc_trail_add(const rc_file *file, bool is_opened);
void rc_trail_add_fault(const rc_error *fault);

/* Returns `ok`, unless there has been a fault since the last call: that then is the error. */
bool rc_trail_check(rc_trail *trail, bool ok, rc_error *error);

/* Sorts each list by path, and drops what repeats. Fails if a file was opened in two versions. */
bool rc_trail_finish(rc_trail *trail, rc_error *error);

/* In a finished list; or NULL. */
const rc_file *rc_trail_find(rc_files files, const rc_file *file);

#endif

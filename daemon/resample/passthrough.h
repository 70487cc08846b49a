/* The datasets that are copied, since they are no streams. */
#ifndef RC_RESAMPLE_PASSTHROUGH_H
#define RC_RESAMPLE_PASSTHROUGH_H

#include "daemon/containers/hdf5/writing/output_file.h"
#include "daemon/resample/plan.h"

/* Whether --copy names this PATH, or this file. */
bool rc_run_copies(const rc_run *run, const char *name);

/* Fails if all signs say that it is a stream after all, which a copy would leave at the old rate.
 * `member` is NULL outside episodes; otherwise its episode has `rows`. */
bool rc_passthrough_check(const rc_tree *tree, const rc_contents *contents, const rc_entry *entry,
                          const rc_member *member, int32_t rows, rc_error *error);

/* If the array lists where these episodes start or end, or their lengths, writes the new ones. */
bool rc_passthrough_renew(const rc_output_file *replica, const rc_array *array,
                          const rc_lengths *lengths, size_t count, bool is_marker, bool *renewed,
                          rc_error *error);

#endif

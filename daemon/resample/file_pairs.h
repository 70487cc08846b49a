/* Which files are read, and where each is written. */
#pragma once

#include "daemon/resample/record.h"

typedef struct rc_file_pair {
    int32_t item;
    const char *source, *output;
    const char *name; /* of the source, below the folder that all sources share */
    rc_file_version version;
    bool is_copied;    /* by --copy */
    bool is_done;      /* by an earlier run, or by now */
    const char *doubt; /* about its layout; or NULL */
    int32_t number;    /* in the list */
    rc_earlier_output earlier;
} rc_file_pair;

typedef struct rc_file_pairs {
    rc_file_pair *list;
    size_t count;
    const char *source_folder; /* with its slash; NULL where one file was named */
    rc_names folders;          /* that were named as such, each with its slash */
} rc_file_pairs;

/* Refuses, before anything is written, whatever would be overwritten. */
bool rc_file_pairs_list(rc_job *job, rc_arena *arena, rc_file_pairs *pairs, rc_error *error);

/* Fails if `output` is a symbolic link. */
bool rc_refuse_link(const char *output, rc_error *error);

static inline bool rc_fail_overwriting_input(const char *path, rc_error *error) {
    return rc_fail(error, RC_ERROR_USAGE, "%s is an input, and those are never overwritten", path);
}

/* Copies a source's groups, datasets and links into its output file. */
#pragma once

#include "daemon/containers/hdf5/writing/output_file.h"

typedef enum rc_treatment {
    RC_TREAT_AS_IS,  /* copy it; a soft link stays one */
    RC_TREAT_FOLLOW, /* copy what it leads to */
    RC_TREAT_DONE    /* the visitor has seen to it */
} rc_treatment;

typedef bool rc_output_file_visitor(void *context, const char *path, rc_node_kind kind,
                                    rc_treatment *treatment, rc_error *error);

/* Copies what is below `group`, which the output file already has, in the order of its making. */
bool rc_output_file_copy(const rc_output_file *target, const char *group,
                         rc_output_file_visitor *visit, void *context, rc_error *error);

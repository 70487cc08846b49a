/* What can look wrong in a dataset, and where it was found. */
#pragma once

#include "daemon/base/string_builder.h"

/* The gravest first. */
typedef enum rc_warning_kind {
    RC_WARN_BAD_FILE,
    RC_WARN_BAD_EPISODE,
    RC_WARN_UNREADABLE,
    RC_WARN_EMPTY_EPISODE,
    RC_WARN_DOUBTFUL_LAYOUT,
    RC_WARN_DANGLING,
    RC_WARN_MISSING,
    RC_WARN_SHAPE,
    RC_WARN_LENGTH,
    RC_WARN_SPLIT,
    RC_WARN_NAN_STAMPS,
    RC_WARN_ZERO_STAMPS,
    RC_WARN_COARSE_STAMPS,
    RC_WARN_BACKWARD_STAMPS,
    RC_WARN_REPEATED_STAMPS,
    RC_WARN_GAP,
    RC_WARN_NAN,
    RC_WARN_INFINITY,
    RC_WARN_ALL_NAN,
    RC_WARN_TRAILING_NAN,
    RC_WARN_SHORT,
    RC_WARN_FROZEN,
    RC_WARN_DOUBTFUL_ROTATION,
    RC_WARN_JUMP,
    RC_WARN_QUATERNION,
    RC_WARN_CONSTANT,
    RC_WARNING_KINDS
} rc_warning_kind;

typedef struct rc_warning_text {
    const char *id; /* in JSON */
    const char *title, *advice;
} rc_warning_text;

extern const rc_warning_text rc_warning_texts[RC_WARNING_KINDS];

typedef struct rc_position {
    const char *file, *dataset; /* the second may be NULL */
    int32_t row;                /* as the file counts them; negative without one */
} rc_position;

/* How often something was found. Starts out zeroed. Its example is the largest, and of equals the
 * first. */
typedef struct rc_finding {
    int64_t episodes, times; /* no episodes for what is counted by the file */
    rc_position where;
    double size;
    const char *detail; /* of the example; or NULL */
} rc_finding;

/* Within one episode. */
void rc_finding_note(rc_finding *finding, rc_position where, int64_t times, double size);

/* Over episodes. It copies the texts that it keeps. */
void rc_finding_add(rc_builder *builder, rc_finding *total, rc_finding more);

typedef struct rc_warning {
    rc_warning_kind kind;
    const char *stream; /* or NULL */
    const char *text;
    int64_t episodes;  /* that show it; 0 where it is no matter of single episodes */
    rc_position where; /* with no file where there is no example, or the text names it */
} rc_warning;

typedef struct rc_warnings {
    rc_warning *list;
    size_t count;
} rc_warnings;

void rc_warnings_add(rc_builder *builder, rc_warnings *warnings, rc_warning warning);

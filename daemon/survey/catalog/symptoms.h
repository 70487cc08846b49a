/* What can look wrong in a dataset, and where it was seen. */
#ifndef RC_SURVEY_SYMPTOMS_H
#define RC_SURVEY_SYMPTOMS_H

#include "daemon/base/string_builder.h"

/* The gravest first. */
typedef enum rc_symptom {
    RC_SYMPTOM_BAD_FILE,
    RC_SYMPTOM_BAD_EPISODE,
    RC_SYMPTOM_UNREADABLE,
    RC_SYMPTOM_EMPTY_EPISODE,
    RC_SYMPTOM_DOUBTFUL_LAYOUT,
    RC_SYMPTOM_DANGLING,
    RC_SYMPTOM_MISSING,
    RC_SYMPTOM_SHAPE,
    RC_SYMPTOM_LENGTH,
    RC_SYMPTOM_SPLIT,
    RC_SYMPTOM_NAN_STAMPS,
    RC_SYMPTOM_ZERO_STAMPS,
    RC_SYMPTOM_COARSE_STAMPS,
    RC_SYMPTOM_BACKWARD_STAMPS,
    RC_SYMPTOM_REPEATED_STAMPS,
    RC_SYMPTOM_GAP,
    RC_SYMPTOM_NAN,
    RC_SYMPTOM_INFINITY,
    RC_SYMPTOM_ALL_NAN,
    RC_SYMPTOM_TRAILING_NAN,
    RC_SYMPTOM_SHORT,
    RC_SYMPTOM_FROZEN,
    RC_SYMPTOM_DOUBTFUL_ROTATION,
    RC_SYMPTOM_JUMP,
    RC_SYMPTOM_QUATERNION,
    RC_SYMPTOM_CONSTANT,
    RC_SYMPTOM_COUNT
} rc_symptom;

typedef struct rc_symptom_words {
    const char *kind; /* in JSON */
    const char *title, *advice;
} rc_symptom_words;

extern const rc_symptom_words rc_symptoms[RC_SYMPTOM_COUNT];

typedef struct rc_spot {
    const char *file, *dataset; /* the second may be NULL */
    int32_t row;                /* as the file counts them; negative without one */
} rc_spot;

/* Starts out zeroed. Its example is the largest, and of equals the first. */
typedef struct rc_sighting {
    int64_t episodes, times;
    rc_spot spot;
    double size;
    const char *detail; /* of the example; or NULL */
} rc_sighting;

/* Within one episode. */
void rc_sighting_note(rc_sighting *sighting, rc_spot spot, int64_t times, double size);

/* Over episodes. It copies the texts that it keeps. */
void rc_sighting_add(rc_builder *builder, rc_sighting *total, const rc_sighting *more);

typedef struct rc_warning {
    rc_symptom symptom;
    const char *stream; /* or NULL */
    const char *text;
    int64_t episodes; /* that show it; 0 where it is no matter of single episodes */
    rc_spot spot;     /* with no file where there is no example, or the text names it */
} rc_warning;

typedef struct rc_warnings {
    rc_warning *list;
    size_t count;
} rc_warnings;

void rc_warnings_add(rc_builder *builder, rc_warnings *warnings, rc_warning warning);

#endif

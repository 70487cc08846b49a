/* A spec while it is being written, private to this folder.
 *
 * A comment that starts with a capital is prose. Any other is a line that the user may enable. */
#ifndef RC_SURVEY_DRAFT_H
#define RC_SURVEY_DRAFT_H

#include "daemon/survey/init/choice.h"

typedef struct rc_spec_draft {
    rc_builder *builder;
    FILE *out;
    const rc_choice *choice;
} rc_spec_draft;

/* `hz` or `time` for the whole spec. */
void rc_draft_clock(const rc_spec_draft *draft);

/* Adds the lines that say what a stream is. */
void rc_draft_kinds(const rc_spec_draft *draft, const rc_candidate *candidate, rc_names *lines);

/* The section `streams`, if there is anything to say. */
void rc_draft_streams(const rc_spec_draft *draft);

#endif

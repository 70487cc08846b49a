/* A first spec's clocks and streams. What the files state or the rules recognise is written, and
 * what they only suggest is offered in a comment. */
#pragma once

#include "daemon/survey/init/choice.h"

/* `hz` or `time` for the whole spec. */
void rc_choice_write_clock(const rc_choice *choice, FILE *out);

/* The section `streams`, if there is anything to say. */
void rc_choice_write_streams(const rc_choice *choice, FILE *out);

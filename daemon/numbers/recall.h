/* Keeps a survey's findings in the cache folder, under a hash of all that decides them. */
#ifndef RC_NUMBERS_RECALL_H
#define RC_NUMBERS_RECALL_H

#include "daemon/numbers/survey.h"

/* As rc_survey_run, unless an earlier run has saved the same survey. */
bool rc_recall_or_survey(rc_surveyor surveyor, const rc_spec *spec, const rc_survey *survey,
                         rc_arena *arena, rc_findings *findings, rc_error *error);

#endif

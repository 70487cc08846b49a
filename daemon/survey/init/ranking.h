/* How much a first spec would want a stream, beside others of its purpose. */
#ifndef RC_SURVEY_RANKING_H
#define RC_SURVEY_RANKING_H

#include "daemon/survey/catalog/profile.h"

/* Higher is better. Below 0 it is no signal, such as a calibration that every row repeats. */
int rc_stream_rank(const rc_profile *stream);

#endif

/* What only an index can tell of a draft: where its anchors fall among each stream's rows. */
#ifndef RC_SURVEY_REHEARSAL_H
#define RC_SURVEY_REHEARSAL_H

#include "daemon/survey/init/choice.h"

/* `spec` was written from `choice`, which takes the findings. A draft that does not work gives
 * none, so only a want of resources fails. */
bool rc_rehearse(rc_spec *spec, rc_progress *progress, rc_choice *choice, rc_error *error);

#endif

/* Outputs that could be served, but whose numbers would not mean what they seem to. */
#ifndef RC_TRANSFORMS_CONFLICTS_H
#define RC_TRANSFORMS_CONFLICTS_H

#include "daemon/transforms/plans.h"

/* Refuses an output that its episodes do not suit. A staged output's designs must be built. */
bool rc_refuse_conflicts(const rc_transform_plans *designs, int32_t output, rc_error *error);

#endif

/* Outputs that could be served, but whose numbers would not mean what they seem to. */
#ifndef RC_NUMBERS_CONFLICTS_H
#define RC_NUMBERS_CONFLICTS_H

#include "daemon/numbers/designs.h"

/* Refuses an output that its episodes do not suit. A staged output's designs must be built. */
bool rc_refuse_conflicts(const rc_designs *designs, int32_t output, rc_error *error);

#endif

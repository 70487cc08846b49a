/* Takes each message to its sender's session, or answers one whose sender has none. */
#pragma once

#include "daemon/server/clients.h"

void rc_dispatch(rc_clients *clients, const rc_arrival *arrival);

/* Outputs, with their windows and ops. */
#pragma once

#include "daemon/spec/parser/streams.h"

void rc_read_outputs(rc_reader *reader, rc_value map, rc_value complete, rc_stream_uses *uses);

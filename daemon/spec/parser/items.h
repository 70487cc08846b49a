/* The entries of `data`, each with the layout and streams that it inherits or overrides. */
#pragma once

#include "daemon/spec/parser/streams.h"

void rc_read_items(rc_reader *reader, rc_value root, const rc_stream_uses *uses);

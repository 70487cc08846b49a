/* The stages that an output's numbers pass: relative, rotation, normalize and pad_to. */
#pragma once

#include "daemon/spec/parser/streams.h"

/* `map` is the output. It leaves an image's `normalize` to the caller. */
rc_stages_spec rc_read_stages(rc_reader *reader, rc_value map, rc_stream_uses *uses);

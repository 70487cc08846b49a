/* The reader of an output's stages for numbers, private to this folder. */
#ifndef RC_SPEC_STAGES_READER_H
#define RC_SPEC_STAGES_READER_H

#include "daemon/spec/sections.h"

/* Whether the value of `normalize` is an image's: unit, signed, imagenet or {mean, std}. */
bool rc_normalize_is_for_images(rc_reader *reader, rc_value value);

/* `map` is the output. It leaves an image's `normalize` to the caller. */
rc_stages_spec rc_read_stages(rc_reader *reader, rc_value map, rc_stream_uses *uses);

#endif

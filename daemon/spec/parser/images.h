/* The stages that an output's images pass. See docs/images.md. */
#pragma once

#include "daemon/spec/parser/reader.h"

/* Whether the value of `normalize` is an image's: unit, signed, imagenet or {mean, std}. */
bool rc_normalize_is_for_images(rc_reader *reader, rc_value value);

/* `map` is the output. */
rc_image_spec rc_read_image(rc_reader *reader, rc_value map);

/* The reader of an output's stages for images, private to this folder. */
#ifndef RC_SPEC_IMAGES_READER_H
#define RC_SPEC_IMAGES_READER_H

#include "daemon/spec/reader.h"

/* `map` is the output. */
rc_image_spec rc_read_image(rc_reader *reader, rc_value map);

#endif

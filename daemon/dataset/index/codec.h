/* An index as bytes: its files, episodes and warnings. */
#pragma once

#include "daemon/dataset/index/index.h"

/* The caller frees `*bytes`, after a failure too. */
bool rc_index_encode(rc_index *index, rc_names warnings, uint8_t **bytes, size_t *size);

/* Takes any bytes, and touches no file. What it accepts is sound: reading its rows stays within
 * their buffers. The warnings lie in the index's arena. On failure nothing is left to free. */
bool rc_index_decode(const uint8_t *bytes, size_t size, rc_index *index, rc_names *warnings);

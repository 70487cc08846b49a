/* Follows every code of a plain JPEG's scan, without computing a pixel.
 *
 * No decoder does this strictly. nvJPEG's hardware reports no damage inside a scan, and libjpeg
 * passes over unknown codes, blocks that overflow and a few bytes left over. */
#pragma once

#include "proto/error.h"

#include <stddef.h>

/* Where `plain` comes back false, the JPEG is left to libjpeg's judgement. */
bool rc_scan_check(const void *bytes, size_t size, bool *plain, rc_error *error);

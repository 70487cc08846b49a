/* The file that -o names. */
#pragma once

#include "proto/error.h"

/* An earlier result is replaced, but a slip of the hand must not cost the spec or the data: that is
 * an RC_ERROR_USAGE. So is any file that `is_result` does not know, unless that is NULL. */
bool rc_destination_check(const char *path, const char *spec_path,
                          bool (*is_result)(const char *path), rc_error *error);

/* The preview adds a raw output to the spec for each stream of a numeric output: in that output's
 * window, as float64 and before any stage. So the engine itself draws the curves. */
#pragma once

#include "daemon/base/text.h"
#include "daemon/dataset/index/index.h"
#include "proto/wire.h"

rc_short_text rc_raw_output_name(int32_t output, int32_t part);

/* The text of `spec` with as many of them as a spec has room for. The caller frees `*extended`. */
bool rc_raw_outputs_add(rc_spec *spec, rc_bytes text, const rc_episode *example, char **extended,
                        size_t *size, rc_error *error);

/* A probe is an output that the preview adds to the spec: one stream of a numeric output, in that
 * output's window, as float64 and before any stage. So the engine itself draws the curves. */
#ifndef RC_SURVEY_PROBES_H
#define RC_SURVEY_PROBES_H

#include "daemon/base/text.h"
#include "daemon/dataset/index/index.h"
#include "proto/wire.h"

rc_short_text rc_probe_name(int32_t output, int32_t part);

/* The text of `spec` with as many probes as a spec has room for. The caller frees `*probed`. */
bool rc_add_probes(rc_spec *spec, rc_bytes text, const rc_episode *example, char **probed,
                   size_t *size, rc_error *error);

#endif

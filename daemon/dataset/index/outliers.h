/* Episodes that can be served, but that differ from the spec or their fellows. */
#pragma once

#include "daemon/dataset/index/index.h"

/* Of streams that seem to be in another unit. */
bool rc_warn_of_outliers(const rc_index *index, rc_diagnostics *diagnostics, rc_error *error);

/* Of windows that count in rows over episodes of different rates, and so span different times. */
bool rc_warn_of_rates(const rc_spec *spec, const rc_index *index, rc_diagnostics *diagnostics,
                      rc_error *error);

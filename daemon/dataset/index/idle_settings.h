/* Settings that change nothing for these episodes, though whoever wrote them thinks that they do.
 * One that acts in any episode passes, since the entries of a mixture share their settings. */
#pragma once

#include "daemon/dataset/index/index.h"

bool rc_check_idle_settings(const rc_spec *spec, const rc_index *index, rc_diagnostics *diagnostics,
                            rc_error *error);

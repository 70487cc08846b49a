/* All in a spec that decides its episodes, and little else: a spec with other windows, stages or
 * weights finds the same saved index. */
#pragma once

#include "daemon/dataset/index/index.h"

rc_identity rc_index_key(const rc_spec *spec);

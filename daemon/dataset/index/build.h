/* From a spec to its index: list the files, open or reuse the episodes, then apply the rules. */
#pragma once

#include "daemon/dataset/index/index.h"

/* `diagnostics` is empty, or NULL. Without a listener it uses the cache folder. On failure nothing
 * is left to free. */
bool rc_index_build(rc_store *store, const rc_spec *spec, rc_progress *progress, rc_index *index,
                    rc_diagnostics *diagnostics, rc_error *error);

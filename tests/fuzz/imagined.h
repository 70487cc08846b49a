/* An index for any spec, with no file behind it: one episode an item, whose rows lie in memory. */
#pragma once

#include "daemon/dataset/index/index.h"

/* The first letter of a stream's path decides its rows. Free it with rc_index_free. */
rc_index imagine_index(const rc_spec *spec);

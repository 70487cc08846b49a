/* Whether a program is still writing a file. Private to this module. Neither call takes a lock,
 * under which a recorder that opened the file in that instant would fail. */
#pragma once

#include "daemon/files/io.h"

/* Whether a program holds HDF5's lock for writing. */
bool rc_file_is_locked(const rc_file *file);

/* For the writers that hold none, as in SWMR mode. `fd` is open on the file. */
bool rc_file_may_have_writer(const rc_file *file, int fd);

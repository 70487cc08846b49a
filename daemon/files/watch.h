/* Tells a chmod from a write. Private to this module.
 *
 * Both move a file's change time, and a writer can put the modification time back. So a file keeps
 * its version across a new change time only if all of these hold:
 *
 * 1. Its inode, size and modification time are what they were.
 * 2. inotify has reported no write, and no close by a writer, since that version was first seen.
 * 3. Something else explains the new time: inotify has reported a change of attributes, or the
 *    mode, owner or number of links differs. Only the second shows what another machine has done.
 */
#pragma once

#include "daemon/files/io.h"

#include <sys/stat.h>

/* For the rest of the process. Where inotify cannot be had, the file's attributes alone decide. */
void rc_watch_start(void);

/* Both give the version of the file that has this status. The first also starts to watch it. */
rc_file_version rc_watch_add(const char *path, const struct stat *status);
rc_file_version rc_watch_version(const struct stat *status);

/* The change time is the file's own, whatever has moved it. */
rc_file_version rc_version_of_status(const struct stat *status);

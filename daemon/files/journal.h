/* The change times that a daemon has seen to be no write, kept in the cache folder. With them a
 * file keeps its version in later daemons too, and so its saved index and its running loaders.
 * Without them it counts as changed. Private to this module. */
#ifndef RC_FILES_JOURNAL_H
#define RC_FILES_JOURNAL_H

#include "daemon/files/file.h"

/* A file of version `now` has the bytes that it had at an earlier change time. */
void rc_journal_add(const rc_file_version *now, int64_t earlier_ns);

/* That earlier time; or the version's own. */
int64_t rc_journal_find(const rc_file_version *now);

#endif

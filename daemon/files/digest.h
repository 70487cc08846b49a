/* Recognising a file by its bytes, under any name and date. */
#pragma once

#include "daemon/base/text.h"
#include "daemon/files/file.h"

/* A hash of 128 KiB from all over the file, as 16 hex digits. Resampled files record it, so its
 * rule never changes. */
bool rc_file_digest(const rc_file *file, rc_short_text *digest, rc_error *error);

/* For files of one size. It stops at the first difference. */
bool rc_files_are_equal(const rc_file *a, const rc_file *b, bool *equal, rc_error *error);

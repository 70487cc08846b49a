/* What a dataset's name suggests. Words are split at punctuation, digits and capitals. */
#pragma once

#include "daemon/base/string_builder.h"

/* Whether `text` has one of `words`, which are in lower case with a space between them. */
bool rc_name_has(const char *text, const char *words);

/* Whether its last word is one of them. */
bool rc_name_ends_in(const char *text, const char *words);

bool rc_name_is_clock(const char *path);

/* The ticks a second that its last part states, as `stamp_us` does; otherwise 0. */
int64_t rc_name_unit(const char *path);

/* Whether they are the two halves of a clock, as `t_secs` and `t_nsecs` are. */
bool rc_name_halves(const char *seconds, const char *nanos);

/* The path with `*` for each serial number; NULL if it has none. */
const char *rc_name_without_serials(rc_builder *builder, const char *path);

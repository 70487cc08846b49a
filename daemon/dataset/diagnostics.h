/* What is said of a spec and its files, short of an error. */
#pragma once

#include "daemon/base/names.h"

/* A warning that starts so tells of nothing wrong. */
#define RC_NOTE "note: "

/* Zeroed but for `arena`, which holds the texts. */
typedef struct rc_diagnostics {
    rc_arena *arena;
    rc_names warnings;           /* a client hears these when its loader opens */
    rc_names recognised, advice; /* for the commands; see rc_stream_describe */
} rc_diagnostics;

/* Fails only without memory. With NULL it says nothing. */
bool rc_warn(rc_diagnostics *diagnostics, rc_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

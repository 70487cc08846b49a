/* The columns of a stream that are not plain numbers. */
#ifndef RC_SPEC_KINDS_H
#define RC_SPEC_KINDS_H

#include "daemon/spec/columns.h"

typedef struct rc_kinds_spec {
    size_t count;
} rc_kinds_spec;

#endif

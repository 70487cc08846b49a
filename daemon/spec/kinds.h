/* The columns of a stream that are not plain numbers. */
#ifndef RC_SPEC_KINDS_H
#define RC_SPEC_KINDS_H

#include "daemon/spec/columns.h"
#include "kernels/program.h"

typedef struct rc_kind_spec {
    rc_column_range columns;
    rc_kind kind;
    int line;
    bool is_recognised; /* from the stream's values or name: no spec declares it */
} rc_kind_spec;

typedef struct rc_kinds_spec {
    const rc_kind_spec *entries;
    size_t count;
} rc_kinds_spec;

/* As a spec writes them, in the order of rc_kind, and then NULL. */
extern const char *const rc_kind_names[];

#endif

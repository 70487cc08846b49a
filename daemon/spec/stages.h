/* The stages that an output's numbers pass: relative, rotation, normalize and pad_to. */
#ifndef RC_SPEC_STAGES_H
#define RC_SPEC_STAGES_H

#include "daemon/spec/kinds.h"

typedef struct rc_relative_spec {
    const int32_t *to; /* indexes of the output's bases */
    int32_t to_count;
    rc_relative mode;
    rc_columns columns;
    int line;
} rc_relative_spec;

typedef enum rc_scaling { RC_SCALING_MEAN_STD, RC_SCALING_MIN_MAX, RC_SCALING_QUANTILE } rc_scaling;

#define RC_DEFAULT_EPS 1e-4

typedef struct rc_normalize_spec {
    rc_scaling mode;
    rc_columns columns;
    double eps;
    bool clip;
    int line;
} rc_normalize_spec;

typedef struct rc_stages_spec {
    const rc_relative_spec *relative;
    int32_t relative_count;
    const int32_t *bases; /* the streams in use that any `to` names, each once */
    int32_t base_count;
    rc_kind rotation; /* RC_KIND_PLAIN without one */
    const rc_normalize_spec *normalize;
    int32_t normalize_count;
    int32_t pad_to; /* 0 without one */
} rc_stages_spec;

/* As a spec writes them, in the order of their enums, and then NULL. */
extern const char *const rc_relative_names[];
extern const char *const rc_scaling_names[];

/* The first stage that turns numbers into others, and so needs a float type; or NULL. */
const char *rc_stages_computing(const rc_stages_spec *stages);

bool rc_stages_have_delta(const rc_stages_spec *stages);

#endif

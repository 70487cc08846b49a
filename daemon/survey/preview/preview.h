/* What a page shows of a spec: a few episodes, from their files' rows to the model's tensors. */
#pragma once

#include "daemon/base/string_builder.h"
#include "daemon/survey/sample_run.h"

enum { RC_MOST_PREVIEWED = 16 };

/* Set the first three and zero the rest. Then take the steps in order, until one fails. */
typedef struct rc_preview {
    rc_engine *engine;
    const rc_wire_open *request;
    rc_names wanted;      /* episodes, by name or number; with none it chooses a few */
    rc_progress progress; /* each step starts it anew */
    rc_spec spec;
    rc_index index;
    rc_diagnostics diagnostics;
    rc_arena arena;
    int32_t episodes[RC_MOST_PREVIEWED];
    int episode_count;
    rc_sample_run run;
    json_t *data; /* for the page */
} rc_preview;

bool rc_preview_open(rc_preview *preview, rc_error *error);
bool rc_preview_draw(rc_preview *preview, rc_error *error);
void rc_preview_free(rc_preview *preview);

/* The windows of other loaders, at their usual settings. */
#pragma once

#include "daemon/survey/catalog/catalog.h"

typedef struct rc_preset {
    const char *name;
    /* What follows `from` in an output; empty for the anchor alone. */
    const char *observation, *action;
    int32_t skip_first, skip_last;
    bool outcomes;     /* rewards and dones come too, in the actions' window */
    const char *notes; /* lines of comment */
} rc_preset;

/* NULL gives the plain spec's windows. An unknown name is an RC_ERROR_USAGE. */
bool rc_preset_find(const char *name, const rc_preset **preset, rc_error *error);

/* The preset as its loader would treat these files. */
const rc_preset *rc_preset_for(const rc_preset *preset, const rc_collection *collection);

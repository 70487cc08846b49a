/* One episode as the page's JSON: the streams as their files have them, and the outputs as the feed
 * makes them. An output's lists run over the samples, then the steps, then the shown columns. */
#pragma once

#include "daemon/survey/preview/excerpt.h"

/* Set all of `excerpt` up to `run`, and zero the rest. The caller frees its builder. */
bool rc_excerpt_draw(rc_excerpt *excerpt, json_t *episodes, rc_error *error);

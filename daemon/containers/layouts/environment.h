/* The JSON in which a simulator's recorder describes its environment: robosuite's `env_info`, the
 * `env_args` of robomimic, its relatives and Isaac Lab, and the file beside ManiSkill's. */
#pragma once

#include "daemon/base/arena.h"

#include <jansson.h>
#include <stdbool.h>

/* Takes the NaN and Infinity that Python writes, as 0. Text that is no JSON gives a NULL `root`.
 * Fails only without memory. The caller releases `root`. */
bool rc_python_json_parse(const char *text, json_t **root);

/* The rate of its steps: NaN if it has none, and 0 if that is no number. */
double rc_environment_hz(const json_t *root);

bool rc_environment_has_delta_actions(const json_t *root);
bool rc_environment_is_isaac_lab(const json_t *root);

/* The text with another rate, and all else as Python wrote it. NULL without memory. */
const char *rc_environment_restate(rc_arena *arena, const char *text, double hz);

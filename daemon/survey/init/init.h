/* A first spec for a dataset. It guesses no unit, rate, quaternion order or channel order. */
#pragma once

#include "daemon/survey/init/presets.h"

typedef struct rc_starter {
    char *text;
    size_t size;
    rc_names remarks; /* what the user should know or must supply */
    rc_builder builder;
} rc_starter;

/* For the catalog's largest collection. `path` is what the catalog was made from. Free the starter
 * after a failure too. */
bool rc_starter_write(const rc_catalog *catalog, const char *path, const rc_preset *preset,
                      rc_doubts accept, rc_progress *progress, rc_starter *starter,
                      rc_error *error);

/* Indexes the files by it, as a loader would. */
bool rc_starter_try(const rc_starter *starter, rc_progress *progress, rc_error *error);

void rc_starter_free(rc_starter *starter);

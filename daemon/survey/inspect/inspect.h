/* A catalog, for people and for programs. */
#pragma once

#include "daemon/survey/catalog/catalog.h"

/* Without `all`, long lists are cut. */
bool rc_inspect_print(const rc_catalog *catalog, bool all, FILE *out, rc_error *error);
bool rc_inspect_print_json(const rc_catalog *catalog, FILE *out, rc_error *error);

/* From text to an rc_spec. */
#pragma once

#include "daemon/spec/spec.h"

/* On failure nothing is left to free. */
bool rc_spec_parse(const void *text, size_t size, const char *name, const char *base_dir,
                   rc_spec *spec, rc_error *error);
/* The same for a spec that may have no outputs. */
bool rc_spec_parse_data(const void *text, size_t size, const char *name, const char *base_dir,
                        rc_spec *spec, rc_error *error);

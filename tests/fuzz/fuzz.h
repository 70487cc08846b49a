/* A target is one file that defines fuzz_one(). libfuzzer.c drives it with made-up inputs, and
 * replay.c with those in inputs/. */
#pragma once

#include "proto/error.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Returns whether the parser accepted the input. Aborts where a property does not hold. */
bool fuzz_one(const uint8_t *data, size_t size);

#define HOLD(property)                                                                             \
    ((property) ? (void)0                                                                          \
                : (fprintf(stderr, "%s:%d: does not hold: %s\n", __FILE__, __LINE__, #property),   \
                   abort()))

/* A growing list of names in an arena. */
#pragma once

#include "daemon/base/arena.h"
#include "proto/error.h"

/* Starts out zeroed. */
typedef struct rc_names {
    const char **names;
    size_t count;
} rc_names;

/* Keeps the pointer. NULL stands for a name that could not be allocated. */
bool rc_names_add(rc_names *list, const char *name, rc_arena *arena, rc_error *error);

/* In natural order. */
void rc_names_sort(rc_names list);
bool rc_names_contain(rc_names sorted, const char *name);

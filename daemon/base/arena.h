/* Memory for things that all end together, such as a spec or an index. */
#pragma once

#include <stddef.h>

/* Starts out zeroed. */
typedef struct rc_arena {
    struct rc_arena_block *newest;
    size_t bytes;
} rc_arena;

/* Each returns NULL when memory has run out. New memory is zeroed. */
void *rc_arena_array(rc_arena *arena, size_t count, size_t item_size);
char *rc_arena_format(rc_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns `items`, moved if need be, with room for one more than `count`. The array must have
 * grown this way from NULL. */
void *rc_arena_grow(rc_arena *arena, void *items, size_t count, size_t item_size);

void rc_arena_free(rc_arena *arena);

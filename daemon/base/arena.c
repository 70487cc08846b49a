#include "daemon/base/arena.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
enum { BLOCK_BYTES = 1 }; /* a block each, so that overruns are seen */
#else
enum { BLOCK_BYTES = 64 << 10 };
#endif

typedef struct rc_arena_block {
    struct rc_arena_block *older;
    size_t used, size;
    max_align_t data[];
} block;

void *rc_arena_array(rc_arena *arena, size_t count, size_t item_size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    block *from = arena->newest;
    if (!from || from->used + bytes > from->size) {
        bool alone = bytes > BLOCK_BYTES / 8;
        /* Most arenas last one call and hold a few names, so the first blocks are small. */
        size_t ample = 2 * (arena->bytes + bytes) + 512;
        size_t size = alone ? bytes : ample < BLOCK_BYTES ? ample : BLOCK_BYTES;
        from = calloc(1, sizeof *from + size);
        if (!from)
            return NULL;
        from->size = size;
        /* A large array goes behind the newest block, whose room is still of use. */
        block **link = alone && arena->newest ? &arena->newest->older : &arena->newest;
        from->older = *link;
        *link = from;
    }
    void *memory = (char *)from->data + from->used;
    size_t align = _Alignof(max_align_t);
    from->used += (bytes + align - 1) / align * align;
    arena->bytes += bytes;
    return memory;
}

char *rc_arena_format(rc_arena *arena, const char *format, ...) {
    char brief[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(brief, sizeof brief, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : rc_arena_array(arena, (size_t)length + 1, 1);
    if (text && (size_t)length < sizeof brief) {
        memcpy(text, brief, (size_t)length);
    } else if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

void *rc_arena_grow(rc_arena *arena, void *items, size_t count, size_t item_size) {
    /* The capacity is always the next power of two, so it need not be stored. */
    if (count & (count - 1))
        return items;
    void *larger = rc_arena_array(arena, count ? 2 * count : 1, item_size);
    if (larger && count)
        memcpy(larger, items, count * item_size);
    return larger;
}

void rc_arena_free(rc_arena *arena) {
    for (block *next = arena->newest; next;) {
        block *done = next;
        next = next->older;
        free(done);
    }
    *arena = (rc_arena){0};
}

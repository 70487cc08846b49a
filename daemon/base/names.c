#include "daemon/base/names.h"

#include "daemon/base/text.h"

#include <stdlib.h>

bool rc_names_add(rc_names *list, const char *name, rc_arena *arena, rc_error *error) {
    const char **names = rc_arena_grow(arena, list->names, list->count, sizeof *names);
    if (!name || !names)
        return rc_fail_memory(error);
    list->names = names;
    names[list->count++] = name;
    return true;
}

static int compare_names(const void *a, const void *b) {
    return rc_natural_compare(*(const char *const *)a, *(const char *const *)b);
}

void rc_names_sort(rc_names list) {
    if (list.count > 1)
        qsort(list.names, list.count, sizeof *list.names, compare_names);
}

bool rc_names_contain(rc_names sorted, const char *name) {
    return sorted.count && bsearch(&name, sorted.names, sorted.count, sizeof name, compare_names);
}

#include "daemon/dataset/trail.h"

#include <stdlib.h>
#include <string.h>

/* HDF5 tries up to this many places for a link, and mostly the same as for the one before. */
enum { RECENT = 8 };

static _Thread_local rc_trail *current;

void rc_trail_begin(rc_trail *trail) {
    current = trail;
}

const rc_trail *rc_trail_current(void) {
    return current;
}

static int compare_files(const void *a, const void *b) {
    const rc_file *x = a, *y = b;
    int order = strcmp(x->path, y->path);
    return order ? order : memcmp(&x->version, &y->version, sizeof x->version);
}

void rc_trail_add(const rc_file *file, bool is_opened) {
    if (!current)
        return;
    rc_files *files = is_opened ? &current->linked : &current->missed;
    for (size_t back = 1; back <= RECENT && back <= files->count; back++)
        if (compare_files(&files->list[files->count - back], file) == 0)
            return;
    rc_file *list = rc_arena_grow(current->arena, files->list, files->count, sizeof *list);
    const char *path = rc_arena_format(current->arena, "%s", file->path);
    if (!list || !path) {
        (void)rc_fail_memory(&current->fault);
        return;
    }
    files->list = list;
    list[files->count++] = (rc_file){path, file->version};
}

void rc_trail_add_fault(const rc_error *fault) {
    if (current && current->fault.status != RC_ERROR_RESOURCE)
        current->fault = *fault;
}

bool rc_trail_check(rc_trail *trail, bool ok, rc_error *error) {
    if (trail->fault.status == RC_OK)
        return ok;
    *error = trail->fault;
    trail->fault.status = RC_OK;
    return false;
}

static void drop_repeats(rc_files *files) {
    if (files->count == 0)
        return;
    qsort(files->list, files->count, sizeof *files->list, compare_files);
    size_t kept = 1;
    for (size_t i = 1; i < files->count; i++)
        if (compare_files(&files->list[kept - 1], &files->list[i]) != 0)
            files->list[kept++] = files->list[i];
    files->count = kept;
}

bool rc_trail_finish(rc_trail *trail, rc_error *error) {
    drop_repeats(&trail->linked);
    drop_repeats(&trail->missed);
    for (size_t i = 1; i < trail->linked.count; i++)
        if (strcmp(trail->linked.list[i - 1].path, trail->linked.list[i].path) == 0)
            return rc_file_fail_changed(&trail->linked.list[i], error);
    return true;
}

const rc_file *rc_trail_find(rc_files files, const rc_file *file) {
    return files.count ? bsearch(file, files.list, files.count, sizeof *file, compare_files) : NULL;
}

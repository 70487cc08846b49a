#include "daemon/files/access_log.h"

#include <stdlib.h>
#include <string.h>

/* HDF5 tries up to this many places for a link, and mostly the same as for the one before. */
enum { RECENT = 8 };

static _Thread_local rc_access_log *current;

void rc_access_log_begin(rc_access_log *log) {
    current = log;
}

const rc_access_log *rc_access_log_current(void) {
    return current;
}

static int compare_files(const void *a, const void *b) {
    const rc_file *x = a, *y = b;
    int order = strcmp(x->path, y->path);
    return order ? order : memcmp(&x->version, &y->version, sizeof x->version);
}

void rc_access_log_add(const rc_file *file, bool is_opened) {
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

void rc_access_log_add_fault(const rc_error *fault) {
    if (current && current->fault.status != RC_ERROR_RESOURCE)
        current->fault = *fault;
}

bool rc_access_log_check(rc_access_log *log, bool ok, rc_error *error) {
    if (log->fault.status == RC_OK)
        return ok;
    *error = log->fault;
    log->fault.status = RC_OK;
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

bool rc_access_log_finish(rc_access_log *log, rc_error *error) {
    drop_repeats(&log->linked);
    drop_repeats(&log->missed);
    for (size_t i = 1; i < log->linked.count; i++)
        if (strcmp(log->linked.list[i - 1].path, log->linked.list[i].path) == 0)
            return rc_file_fail_changed(&log->linked.list[i], error);
    return true;
}

const rc_file *rc_access_log_find(rc_files files, const rc_file *file) {
    return files.count ? bsearch(file, files.list, files.count, sizeof *file, compare_files) : NULL;
}

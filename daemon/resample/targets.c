/* Which files are read, and where each is written. */
#include "daemon/resample/run.h"

#include "daemon/base/text.h"
#include "daemon/dataset/streams/timing.h"
#include "daemon/resample/passthrough.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Absolute and with its slash. What does not exist yet is taken as it is written. */
static const char *resolve_folder(rc_arena *arena, const char *path, size_t length) {
    char resolved[PATH_MAX];
    for (size_t head = length;; head--) {
        if (head > 0 && head < length && path[head - 1] != '/')
            continue;
        const char *start = head ? rc_arena_format(arena, "%.*s", (int)head, path) : ".";
        if (start && realpath(start, resolved))
            return rc_arena_format(arena, "%s%s%.*s%s", resolved, resolved[1] ? "/" : "",
                                   (int)(length - head), path + head,
                                   head < length && path[length - 1] != '/' ? "/" : "");
        if (!start || head == 0)
            return NULL;
    }
}

static const char *shared_folder(rc_arena *arena, const char *a, const char *b) {
    size_t length = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        length = a[i] == '/' ? i + 1 : length;
    return rc_arena_format(arena, "%.*s", (int)length, a);
}

static bool add_item(const rc_spec *spec, int32_t item, rc_arena *arena, rc_target_files *targets,
                     bool *all_named, rc_error *error) {
    rc_file_list files;
    if (!rc_files_find(spec->base_dir, spec->home, spec->items[item].path, arena, &files, error))
        return false;
    const char *folder = resolve_folder(arena, files.paths.names[0], files.root_length);
    if (!folder || !(targets->source_folder =
                         shared_folder(arena, item ? targets->source_folder : folder, folder)))
        return rc_fail_memory(error);
    *all_named &= files.named;
    if (files.is_folder && !rc_names_add(&targets->folders, folder, arena, error))
        return false;
    for (size_t i = 0; i < files.paths.count; i++) {
        rc_target_file target = {
            item, .source = rc_arena_format(arena, "%s%s", folder,
                                            files.paths.names[i] + files.root_length)};
        const rc_file *file;
        targets->list = rc_arena_grow(arena, targets->list, targets->count, sizeof target);
        if (!target.source || !targets->list)
            return rc_fail_memory(error);
        /* One that cannot be found is reported, or skipped, when its turn comes. */
        if (rc_file_stat(target.source, arena, &file, NULL))
            target.version = file->version;
        targets->list[targets->count++] = target;
    }
    return true;
}

static int compare_sources(const void *a, const void *b) {
    const rc_target_file *x = a, *y = b;
    int order = rc_natural_compare(x->source, y->source);
    return order ? order : x->item - y->item;
}

static int compare_files(const void *a, const void *b) {
    const rc_file_version *x = a, *y = b;
    return x->inode != y->inode ? (x->inode < y->inode ? -1 : 1)
                                : (x->device > y->device) - (x->device < y->device);
}

static bool read_alike(const rc_item_spec *a, const rc_item_spec *b) {
    bool alike = a->clock.hz == b->clock.hz &&
                 (a->clock.time == b->clock.time || rc_same_time(a->clock.time, b->clock.time)) &&
                 rc_layout_equal(&a->layout, &b->layout) &&
                 a->described_count == b->described_count;
    for (size_t i = 0; alike && i < a->described_count; i++)
        alike = a->described[i].name == b->described[i].name; /* the same text of the spec */
    return alike;
}

/* A spec names a file once for each of its splits. */
static bool drop_repeats(const rc_spec *spec, rc_target_files *targets, rc_error *error) {
    qsort(targets->list, targets->count, sizeof *targets->list, compare_sources);
    size_t count = targets->count;
    targets->count = 1;
    for (size_t i = 1; i < count; i++) {
        const rc_target_file *own = &targets->list[i], *kept = &targets->list[targets->count - 1];
        if (strcmp(own->source, kept->source) != 0)
            targets->list[targets->count++] = *own;
        else if (!read_alike(&spec->items[own->item], &spec->items[kept->item]))
            return rc_spec_fail(spec, spec->items[own->item].line, error,
                                "%s is also read in another way, on line %d, but is written once",
                                own->source, spec->items[kept->item].line);
    }
    return true;
}

/* A later run, and any loader, would take the results for more input. */
static bool check_apart(rc_names folders, const char *output, rc_arena *arena, rc_error *error) {
    const char *own = resolve_folder(arena, output, strlen(output));
    for (size_t i = 0; own && i < folders.count; i++)
        if (strncmp(own, folders.names[i], strlen(folders.names[i])) == 0)
            return rc_fail(error, RC_ERROR_USAGE,
                           "%s is the input folder %s, or lies in it; write beside it", output,
                           folders.names[i]);
    return own || rc_fail_memory(error);
}

static bool name_outputs(const rc_run *run, bool one_file, rc_arena *arena,
                         rc_target_files *targets, rc_error *error) {
    const rc_conversion *conversion = run->conversion;
    /* Until the folders are there, no check could tell where this leads. */
    const char *resolved = resolve_folder(arena, conversion->output, strlen(conversion->output));
    if (resolved && strstr(resolved, "/../"))
        return rc_fail(error, RC_ERROR_USAGE,
                       "%s has '..' after a folder that is not there, and so may be an input",
                       conversion->output);
    struct stat status;
    bool exists = stat(conversion->output, &status) == 0,
         slashed = !*rc_last_part(conversion->output);
    bool to_folder = !one_file || slashed || (exists && S_ISDIR(status.st_mode));
    if (to_folder && exists && !S_ISDIR(status.st_mode))
        return rc_fail(error, RC_ERROR_USAGE, "%s is a file, but a folder gives a folder",
                       conversion->output);
    for (rc_target_file *t = targets->list; t < targets->list + targets->count; t++) {
        t->number = (int32_t)(t - targets->list);
        t->name = t->source + strlen(targets->source_folder);
        t->is_copied = !one_file && rc_run_copies(run, t->name);
        t->output = to_folder ? rc_arena_format(arena, "%s%s%s", conversion->output,
                                                slashed ? "" : "/", t->name)
                              : conversion->output;
        if (!t->output)
            return rc_fail_memory(error);
    }
    if (one_file)
        targets->source_folder = NULL;
    return check_apart(targets->folders, conversion->output, arena, error);
}

bool rc_refuse_link(const char *output, rc_error *error) {
    struct stat status;
    return lstat(output, &status) != 0 || !S_ISLNK(status.st_mode) ||
           rc_fail(error, RC_ERROR_USAGE,
                   "%s is a symbolic link, which the new file would replace; remove it, or name "
                   "what it leads to",
                   output);
}

static bool check_outputs(rc_run *run, rc_arena *arena, rc_target_files *targets, rc_error *error) {
    rc_file_version *inputs = rc_arena_array(arena, targets->count + 1, sizeof *inputs);
    const rc_file *file;
    if (!inputs)
        return rc_fail_memory(error);
    for (size_t i = 0; i < targets->count; i++)
        inputs[i] = targets->list[i].version;
    if (run->conversion->spec_path && rc_file_stat(run->conversion->spec_path, arena, &file, NULL))
        inputs[targets->count] = file->version;
    qsort(inputs, targets->count + 1, sizeof *inputs, compare_files);
    for (rc_target_file *t = targets->list; t < targets->list + targets->count; t++) {
        struct stat status;
        if (lstat(t->output, &status) != 0)
            continue;
        if (!rc_file_stat(t->output, arena, &file, NULL))
            return rc_fail(error, RC_ERROR_USAGE, "%s is there, and is no regular file", t->output);
        if (bsearch(&file->version, inputs, targets->count + 1, sizeof *inputs, compare_files))
            return rc_fail_overwriting_input(t->output, error);
        const char *mismatch = targets->source_folder ? rc_record_read(run, t) : "";
        if (mismatch && !rc_refuse_link(t->output, error))
            return false;
        if (mismatch && !t->is_copied && !run->conversion->force)
            return rc_fail(error, RC_ERROR_DATA, "%s exists%s%s; --force overwrites it", t->output,
                           *mismatch ? ", and " : "", mismatch);
    }
    return true;
}

bool rc_targets_list(rc_run *run, rc_arena *arena, rc_target_files *targets, rc_error *error) {
    const rc_spec *spec = run->conversion->spec;
    bool all_named = true;
    *targets = (rc_target_files){0};
    for (int32_t item = 0; item < spec->item_count; item++)
        if (!add_item(spec, item, arena, targets, &all_named, error))
            return false;
    if (!targets->list)
        return rc_fail(error, RC_ERROR_SPEC, "%s names no data", spec->name);
    return drop_repeats(spec, targets, error) &&
           name_outputs(run, all_named && targets->count == 1, arena, targets, error) &&
           check_outputs(run, arena, targets, error);
}

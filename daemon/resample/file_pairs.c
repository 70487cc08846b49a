#include "daemon/resample/file_pairs.h"

#include "daemon/base/text.h"
#include "daemon/dataset/streams/timing.h"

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

static bool add_item(const rc_spec *spec, int32_t item, rc_arena *arena, rc_file_pairs *pairs,
                     bool *all_named, rc_error *error) {
    rc_file_list files;
    if (!rc_files_find(spec->base_dir, spec->home, spec->items[item].path, arena, &files, error))
        return false;
    const char *folder = resolve_folder(arena, files.paths.names[0], files.root_length);
    if (!folder || !(pairs->source_folder =
                         shared_folder(arena, item ? pairs->source_folder : folder, folder)))
        return rc_fail_memory(error);
    *all_named &= files.named;
    if (files.is_folder && !rc_names_add(&pairs->folders, folder, arena, error))
        return false;
    for (size_t i = 0; i < files.paths.count; i++) {
        rc_file_pair pair = {item,
                             .source = rc_arena_format(arena, "%s%s", folder,
                                                       files.paths.names[i] + files.root_length)};
        const rc_file *file;
        pairs->list = rc_arena_grow(arena, pairs->list, pairs->count, sizeof pair);
        if (!pair.source || !pairs->list)
            return rc_fail_memory(error);
        /* One that cannot be found is reported, or skipped, when its turn comes. */
        if (rc_file_stat(pair.source, arena, &file, NULL))
            pair.version = file->version;
        pairs->list[pairs->count++] = pair;
    }
    return true;
}

static int compare_sources(const void *a, const void *b) {
    const rc_file_pair *x = a, *y = b;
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
static bool drop_repeats(const rc_spec *spec, rc_file_pairs *pairs, rc_error *error) {
    qsort(pairs->list, pairs->count, sizeof *pairs->list, compare_sources);
    size_t count = pairs->count;
    pairs->count = 1;
    for (size_t i = 1; i < count; i++) {
        const rc_file_pair *own = &pairs->list[i], *kept = &pairs->list[pairs->count - 1];
        if (strcmp(own->source, kept->source) != 0)
            pairs->list[pairs->count++] = *own;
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

static bool name_outputs(const rc_job *job, bool one_file, rc_arena *arena, rc_file_pairs *pairs,
                         rc_error *error) {
    /* Until the folders are there, no check could tell where this leads. */
    const char *resolved = resolve_folder(arena, job->output, strlen(job->output));
    if (resolved && strstr(resolved, "/../"))
        return rc_fail(error, RC_ERROR_USAGE,
                       "%s has '..' after a folder that is not there, and so may be an input",
                       job->output);
    struct stat status;
    bool exists = stat(job->output, &status) == 0, slashed = !*rc_last_part(job->output);
    bool to_folder = !one_file || slashed || (exists && S_ISDIR(status.st_mode));
    if (to_folder && exists && !S_ISDIR(status.st_mode))
        return rc_fail(error, RC_ERROR_USAGE, "%s is a file, but a folder gives a folder",
                       job->output);
    for (rc_file_pair *pair = pairs->list; pair < pairs->list + pairs->count; pair++) {
        pair->number = (int32_t)(pair - pairs->list);
        pair->name = pair->source + strlen(pairs->source_folder);
        pair->is_copied = !one_file && rc_job_copies(job, pair->name);
        pair->output = to_folder ? rc_arena_format(arena, "%s%s%s", job->output, slashed ? "" : "/",
                                                   pair->name)
                                 : job->output;
        if (!pair->output)
            return rc_fail_memory(error);
    }
    if (one_file)
        pairs->source_folder = NULL;
    return check_apart(pairs->folders, job->output, arena, error);
}

bool rc_refuse_link(const char *output, rc_error *error) {
    struct stat status;
    return lstat(output, &status) != 0 || !S_ISLNK(status.st_mode) ||
           rc_fail(error, RC_ERROR_USAGE,
                   "%s is a symbolic link, which the new file would replace; remove it, or name "
                   "what it leads to",
                   output);
}

static bool check_outputs(rc_job *job, rc_arena *arena, rc_file_pairs *pairs, rc_error *error) {
    rc_file_version *inputs = rc_arena_array(arena, pairs->count + 1, sizeof *inputs);
    const rc_file *file;
    if (!inputs)
        return rc_fail_memory(error);
    for (size_t i = 0; i < pairs->count; i++)
        inputs[i] = pairs->list[i].version;
    if (job->spec_path && rc_file_stat(job->spec_path, arena, &file, NULL))
        inputs[pairs->count] = file->version;
    qsort(inputs, pairs->count + 1, sizeof *inputs, compare_files);
    for (rc_file_pair *pair = pairs->list; pair < pairs->list + pairs->count; pair++) {
        struct stat status;
        if (lstat(pair->output, &status) != 0)
            continue;
        if (!rc_file_stat(pair->output, arena, &file, NULL))
            return rc_fail(error, RC_ERROR_USAGE, "%s is there, and is no regular file",
                           pair->output);
        if (bsearch(&file->version, inputs, pairs->count + 1, sizeof *inputs, compare_files))
            return rc_fail_overwriting_input(pair->output, error);
        const char *mismatch =
            pairs->source_folder
                ? rc_record_read(job, (rc_record_source){pair->name, pair->version}, pair->output,
                                 &pair->earlier)
                : "";
        if (mismatch && !rc_refuse_link(pair->output, error))
            return false;
        if (mismatch && !pair->is_copied && !job->force)
            return rc_fail(error, RC_ERROR_DATA, "%s exists%s%s; --force overwrites it",
                           pair->output, *mismatch ? ", and " : "", mismatch);
    }
    return true;
}

bool rc_file_pairs_list(rc_job *job, rc_arena *arena, rc_file_pairs *pairs, rc_error *error) {
    const rc_spec *spec = job->spec;
    bool all_named = true;
    *pairs = (rc_file_pairs){0};
    for (int32_t item = 0; item < spec->item_count; item++)
        if (!add_item(spec, item, arena, pairs, &all_named, error))
            return false;
    if (!pairs->list)
        return rc_fail(error, RC_ERROR_SPEC, "%s names no data", spec->name);
    return drop_repeats(spec, pairs, error) &&
           name_outputs(job, all_named && pairs->count == 1, arena, pairs, error) &&
           check_outputs(job, arena, pairs, error);
}

/* glob(3) and fts(3) would follow links out of the data root, and the second asks the disk about
 * every file. */
#include "daemon/files/search.h"

#include "daemon/base/file_calls.h"
#include "daemon/base/limits.h"
#include "daemon/base/text.h"
#include "daemon/files/io.h"
#include "daemon/files/root.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Links can lead to one folder in more ways than there is time for. */
enum { MOST_REVISITS = 10000, PASSES_OF_A_DEEP_GLOB = 32 };

typedef struct folder {
    uint64_t identity[2];
    const struct folder *parent; /* in the walk */
} folder;

typedef struct file_search {
    rc_arena *arena;
    rc_names *found;
    const rc_search_rules *rules;
    bool is_inverted; /* it looks for all other files */
    rc_error *error;
    void *visited; /* a tsearch tree of folders */
    int64_t revisits;
    int passes; /* that the pattern itself may make over each folder, after the first */
    const char *unreached;
    rc_names looked_at;
    rc_arena scratch;
} file_search;

typedef struct member {
    const char *name;
    unsigned char type; /* as d_type */
} member;

typedef struct members {
    member *list;
    size_t count;
} members;

static const char *join(rc_arena *arena, const char *path, const char *name) {
    return rc_arena_format(arena, "%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", name);
}

static bool add_file(file_search *s, const char *path) {
    if (s->found->count == RC_MAX_EPISODES)
        return rc_fail(s->error, RC_ERROR_SPEC, "there are more than %d files", RC_MAX_EPISODES);
    return rc_names_add(s->found, path, s->arena, s->error);
}

static bool note_look(file_search *s, const char *path) {
    return rc_names_add(&s->looked_at, rc_arena_format(s->arena, "%s", path), s->arena, s->error);
}

static int compare_folders(const void *a, const void *b) {
    return memcmp(a, b, sizeof((folder *)0)->identity);
}

static bool note_visit(file_search *s, const char *path, const folder *own) {
    const folder *const *first = tsearch(own, &s->visited, compare_folders);
    if (!first)
        return rc_fail_memory(s->error);
    s->revisits += *first == own ? -s->passes : 1;
    return s->revisits <= MOST_REVISITS ||
           rc_fail(s->error, RC_ERROR_SPEC, "%s: links lead to the same folders more than %d times",
                   path, MOST_REVISITS);
}

static bool read_members(file_search *s, DIR *stream, const char *path, members *all) {
    for (;;) {
        errno = 0;
        const struct dirent *next = readdir(stream);
        if (!next)
            return errno == 0 || rc_file_fail(path, s->error);
        if (strcmp(next->d_name, ".") == 0 || strcmp(next->d_name, "..") == 0)
            continue;
        member own = {rc_arena_format(&s->scratch, "%s", next->d_name), next->d_type};
        all->list = rc_arena_grow(&s->scratch, all->list, all->count, sizeof own);
        if (!own.name || !all->list)
            return rc_fail_memory(s->error);
        all->list[all->count++] = own;
    }
}

/* Takes `fd`. A folder that the walk is already inside has no entries. */
static bool list_folder(file_search *s, int fd, const char *path, const folder **inside,
                        members *all) {
    RC_FILE_CALL(path);
    *all = (members){0};
    struct stat status;
    DIR *stream = fd >= 0 && fstat(fd, &status) == 0 ? fdopendir(fd) : NULL;
    if (!stream) {
        rc_file_error(path, s->error);
        if (fd >= 0)
            close(fd);
        return false;
    }
    folder *own = rc_arena_array(&s->scratch, 1, sizeof *own);
    bool ok = own || rc_fail_memory(s->error), is_new = true;
    if (ok) {
        *own = (folder){{status.st_dev, status.st_ino}, *inside};
        for (const folder *above = *inside; above; above = above->parent)
            is_new &= compare_folders(above, own) != 0;
        *inside = own;
        ok = note_visit(s, path, own) && (!is_new || read_members(s, stream, path, all));
    }
    closedir(stream);
    return ok;
}

static bool note_unreached(file_search *s, const char *path) {
    if (!note_look(s, path))
        return false;
    return s->unreached || strstr(path, "/lost+found") ||
           (s->unreached = rc_arena_format(s->arena, "%s", path)) || rc_fail_memory(s->error);
}

/* As clip.mp4 has, but not the folder 2024.05.01. */
static bool has_file_ending(const char *path) {
    const char *ending = rc_path_ending(path);
    return *ending && isalpha((unsigned char)ending[1]);
}

/* Follows a link. What cannot be reached counts as a file, whose fault is told when it is opened.
 * A link out of the root may stand for a folder of data, which must not be lost in silence. */
static bool settle_type(file_search *s, const char *path, unsigned char *type) {
    struct stat status;
    if (*type != DT_LNK && *type != DT_UNKNOWN)
        return true;
    bool exists = rc_root_stat(path, &status) == 0;
    *type = exists && S_ISDIR(status.st_mode) ? DT_DIR : DT_REG;
    if (exists || s->rules->is_wanted(path))
        return true;
    return errno == RC_OUTSIDE_ROOT ? rc_file_fail(path, s->error)
                                    : has_file_ending(path) || note_unreached(s, path);
}

static const char *find_manifest(file_search *s, const char *path) {
    struct stat status;
    for (size_t i = 0; i < s->rules->manifests.count; i++) {
        const char *manifest = join(s->arena, path, s->rules->manifests.names[i]);
        if (manifest && rc_root_stat(manifest, &status) == 0)
            return manifest;
    }
    return NULL;
}

/* Hidden entries are left out: they hold macOS's `._` companions, checkpoints and the trash. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as a path can be long */
static bool add_below(file_search *s, const char *path, const folder *inside) {
    const char *manifest = find_manifest(s, path);
    if (manifest)
        return s->is_inverted || add_file(s, manifest);
    members all;
    bool ok = note_look(s, path) && list_folder(s, rc_root_open(path), path, &inside, &all);
    for (size_t i = 0; ok && i < all.count; i++) {
        member *e = &all.list[i];
        bool is_wanted = s->rules->is_wanted(e->name) != s->is_inverted;
        if (e->name[0] == '.' || strcmp(e->name, "lost+found") == 0 ||
            (e->type == DT_REG && !is_wanted))
            continue;
        const char *below = join(s->arena, path, e->name);
        ok = (below ? settle_type(s, below, &e->type) : rc_fail_memory(s->error)) &&
             (e->type == DT_DIR ? add_below(s, below, inside) : !is_wanted || add_file(s, below));
    }
    return ok;
}

static bool is_absent(void) {
    return errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP;
}

/* Whether its folder has the name, be it only as a link that leads nowhere. */
static bool is_listed(const char *path) {
    RC_FILE_CALL(path);
    const char *name = rc_last_part(path);
    char *parent = strndup(path, (size_t)(name - path));
    struct stat status;
    int fd = parent ? rc_root_open(parent) : -1;
    bool listed = fd >= 0 && fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (fd >= 0)
        close(fd);
    free(parent);
    return listed;
}

/* For a folder on a glob's way that could not be opened. */
static bool pass_over(file_search *s, const char *path) {
    return (errno != EACCES && (has_file_ending(path) || !is_listed(path))) ||
           note_unreached(s, path);
}

static bool add_match(file_search *s, const char *path, unsigned char type, bool wants_folder) {
    struct stat status;
    if (type == DT_UNKNOWN && rc_root_stat(path, &status) != 0 && is_absent()) {
        if (errno == EACCES)
            return note_unreached(s, path);
        if (!is_listed(path))
            return true;
    }
    if (!settle_type(s, path, &type))
        return false;
    return type == DT_DIR ? add_below(s, path, NULL)
                          : wants_folder || add_file(s, rc_arena_format(s->arena, "%s", path));
}

static const char *without_escapes(char *name) {
    char *end = name;
    for (const char *c = name; *c; *end++ = *c++)
        c += *c == '\\' && c[1];
    *end = '\0';
    return name;
}

/* NOLINTBEGIN(misc-no-recursion): once for each part of the pattern, and of a path */
static bool add_matches(file_search *s, const char *path, unsigned char type, const char *pattern);

/* For `**`: the matches in this folder and in each below it that is not hidden. */
static bool add_deep_matches(file_search *s, const char *path, const folder *inside,
                             const char *pattern) {
    int fd = rc_root_open(path);
    if (fd < 0 && is_absent())
        return pass_over(s, path);
    members all;
    bool ok = list_folder(s, fd, path, &inside, &all) &&
              (all.count ? add_matches(s, path, DT_DIR, pattern) : note_look(s, path));
    for (size_t i = 0; ok && i < all.count; i++) {
        member *e = &all.list[i];
        if (e->name[0] == '.' || e->type == DT_REG)
            continue;
        const char *below = join(&s->scratch, path, e->name);
        ok = (below ? settle_type(s, below, &e->type) : rc_fail_memory(s->error)) &&
             (e->type != DT_DIR || add_deep_matches(s, below, inside, pattern));
    }
    return ok;
}

/* `path` is no pattern, even if it holds a bracket. */
static bool add_matches(file_search *s, const char *path, unsigned char type, const char *pattern) {
    const char *start = pattern + strspn(pattern, "/"), *rest = start + strcspn(start, "/");
    if (!path)
        return rc_fail_memory(s->error);
    if (type != DT_REG && !note_look(s, path))
        return false;
    if (!*start)
        return add_match(s, path, type, *pattern == '/');
    if (type != DT_DIR && type != DT_LNK && type != DT_UNKNOWN)
        return true;
    char *part = rc_arena_format(&s->scratch, "%.*s", (int)(rest - start), start);
    if (!part)
        return rc_fail_memory(s->error);
    struct stat status = {.st_mode = S_IFDIR};
    if (type != DT_DIR && rc_root_stat(path, &status) != 0 && is_absent())
        return pass_over(s, path);
    if (!S_ISDIR(status.st_mode))
        return true;
    /* At the end it adds nothing, since a folder that matches is searched to any depth. */
    if (strcmp(part, "**") == 0)
        return rest[strspn(rest, "/")] ? add_deep_matches(s, path, NULL, rest)
                                       : add_match(s, path, DT_DIR, true);
    if (!strpbrk(part, "*?["))
        return add_matches(s, join(&s->scratch, path, without_escapes(part)), DT_UNKNOWN, rest);
    int fd = rc_root_open(path);
    if (fd < 0 && is_absent())
        return pass_over(s, path);
    members all;
    bool ok = list_folder(s, fd, path, &(const folder *){NULL}, &all);
    for (size_t i = 0; ok && i < all.count; i++)
        if (fnmatch(part, all.list[i].name, FNM_PERIOD) == 0)
            ok = add_matches(s, join(&s->scratch, path, all.list[i].name), all.list[i].type, rest);
    return ok;
}
/* NOLINTEND(misc-no-recursion) */

/* `**` can reach a file in several ways. */
static void drop_repeats(rc_names *sorted) {
    size_t kept = 0;
    for (size_t i = 0; i < sorted->count; i++)
        if (kept == 0 || strcmp(sorted->names[kept - 1], sorted->names[i]) != 0)
            sorted->names[kept++] = sorted->names[i];
    sorted->count = kept;
}

static void keep(void *node) {
    (void)node;
}

static bool finish(file_search *s, bool ok) {
    tdestroy(s->visited, keep);
    rc_arena_free(&s->scratch);
    if (ok) {
        rc_names_sort(*s->found);
        drop_repeats(s->found);
    }
    return ok;
}

bool rc_search_others(const rc_search_rules *rules, const char *top, rc_arena *arena,
                      rc_names *paths, rc_error *error) {
    *paths = (rc_names){0};
    file_search s = {arena, paths, rules, true, .error = error};
    return finish(&s, add_below(&s, top, NULL));
}

static size_t folder_length(const char *path, size_t limit) {
    const char *slash = memrchr(path, '/', limit);
    return slash ? (size_t)(slash - path) + 1 : 0;
}

static bool check_glob(const char *path, const char *pattern, rc_error *error) {
    const char *wild = strpbrk(pattern, "*?[");
    if (!wild)
        return rc_file_fail(path, error);
    for (const char *up = wild; (up = strstr(up, "/..")); up++)
        if (up[3] == '/' || !up[3])
            return rc_fail(error, RC_ERROR_SPEC, "%s: '..' cannot follow a wildcard", path);
    return true;
}

/* `start` is empty, or the caller's folder and a slash. */
static bool add_glob(file_search *s, const char *start, const char *pattern, size_t *root_length) {
    size_t fixed = folder_length(pattern, strcspn(pattern, "*?["));
    char *head = rc_arena_format(&s->scratch, "%s%.*s", start, (int)fixed, pattern);
    if (!head)
        return rc_fail_memory(s->error);
    without_escapes(head + strlen(start));
    *root_length = strlen(head);
    s->passes = strstr(pattern, "**") ? PASSES_OF_A_DEEP_GLOB : 0;
    return add_matches(s, head, DT_UNKNOWN, pattern + fixed);
}

/* Where `*path` starts: nothing, or a folder and a slash. It takes a leading "~/" off the path. */
static const char *start_of(const char *base_dir, const char *home, const char **path,
                            rc_arena *arena) {
    if (home && strncmp(*path, "~/", 2) == 0) {
        *path += 2;
        return rc_arena_format(arena, "%s/", home);
    }
    return **path == '/' ? "" : rc_arena_format(arena, "%s/", base_dir);
}

const char *rc_path_resolve(const char *base_dir, const char *home, const char *path,
                            rc_arena *arena) {
    const char *start = start_of(base_dir, home, &path, arena);
    return start ? rc_arena_format(arena, "%s%s", start, path) : NULL;
}

bool rc_search(const rc_search_rules *rules, const char *base_dir, const char *home,
               const char *pattern, rc_arena *arena, rc_file_list *list, rc_error *error) {
    *list = (rc_file_list){0};
    const char *start = start_of(base_dir, home, &pattern, arena);
    char *path = start ? rc_arena_format(arena, "%s%s", start, pattern) : NULL;
    if (!path)
        return rc_fail_memory(error);
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';

    file_search s = {arena, &list->paths, rules, .error = error};
    struct stat status;
    const char *manifest = NULL;
    bool ok;
    if (rc_root_stat(path, &status) != 0) {
        ok = check_glob(path, pattern, error) && add_glob(&s, start, pattern, &list->root_length);
    } else if (S_ISDIR(status.st_mode) && !(manifest = find_manifest(&s, path))) {
        list->root_length = length > 1 ? length + 1 : length;
        list->is_folder = true;
        ok = add_below(&s, path, NULL);
    } else {
        list->root_length = folder_length(path, length);
        list->named = true;
        ok = add_file(&s, manifest ? manifest : path);
    }
    list->unreached = s.unreached;
    list->visited = s.looked_at;
    return finish(&s, ok) && (list->paths.count > 0 ||
                              rc_fail(error, RC_ERROR_DATA, "%s: found no %s", path, rules->title));
}

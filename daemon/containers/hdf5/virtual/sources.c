#include "daemon/base/text.h"
#include "daemon/containers/hdf5/virtual/virtual.h"
#include "daemon/files/access_log.h"
#include "daemon/files/root.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct search {
    const char *name;
    rc_arena *arena;
    const rc_file *found;
    rc_error refusal; /* of the first place */
} search;

/* `folder` is empty, or ends in a slash. */
static void look_in(search *s, const char *folder) {
    if (s->found || s->refusal.status == RC_ERROR_RESOURCE)
        return;
    rc_error error;
    rc_file *file = rc_arena_array(s->arena, 1, sizeof *file);
    if (!file || !folder || !(file->path = rc_arena_format(s->arena, "%s%s", folder, s->name))) {
        (void)rc_fail_memory(&s->refusal);
        return;
    }
    bool exists = rc_file_read_version(file, &error);
    rc_access_log_add(file, exists);
    if (exists)
        s->found = file;
    else if (s->refusal.status == RC_OK || error.status == RC_ERROR_RESOURCE)
        s->refusal = error;
}

static const char *folder_of(const char *path, rc_arena *arena) {
    return rc_arena_format(arena, "%.*s", (int)(rc_last_part(path) - path), path);
}

static void look_in_prefixes(search *s, const char *beside) {
    static const char origin[] = "${ORIGIN}";
    const char *list = getenv("HDF5_VDS_PREFIX");
    for (const char *at = list; at && *(at += strspn(at, ":")); at += strcspn(at, ":")) {
        bool is_beside = at == list && strncmp(at, origin, strlen(origin)) == 0;
        at += is_beside ? strlen(origin) : 0;
        look_in(s, rc_arena_format(s->arena, "%s%s%.*s/", is_beside ? beside : "",
                                   is_beside ? "." : "", (int)strcspn(at, ":"), at));
    }
}

bool rc_virtual_find_source(const rc_file *holder, const char *name, rc_arena *arena,
                            const rc_file **file, rc_error *error) {
    search s = {name, arena, .found = strcmp(name, ".") == 0 ? holder : NULL};
    const char *beside = folder_of(holder->path, arena);
    if (!beside)
        return rc_fail_memory(error);
    if (*name == '/') {
        look_in(&s, "");
        s.name = rc_last_part(name);
    }
    look_in_prefixes(&s, beside);
    look_in(&s, beside);
    look_in(&s, "");
    /* Resolving the path would show which folders exist outside a data root. */
    char real[PATH_MAX];
    if (!s.found && !rc_root_path() && realpath(holder->path, real))
        look_in(&s, folder_of(real, arena));
    if (!(*file = s.found))
        *error = s.refusal;
    return s.found != NULL;
}

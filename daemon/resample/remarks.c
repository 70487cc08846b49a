#include "daemon/resample/remarks.h"

#include "daemon/base/text.h"

#include <stdio.h>
#include <string.h>

void rc_remarks_free(rc_remarks *remarks) {
    rc_arena_free(&remarks->arena);
}

void rc_remarks_add(rc_remarks *remarks, rc_remark remark, const char *name, double weight) {
    rc_remarked *list = &remarks->lists[remark];
    size_t room = sizeof list->names->name, length = strlen(name);
    name += length < room ? 0 : length - room + 1; /* a path's end says most */
    pthread_mutex_lock(&remarks->lock);
    bool is_new = true;
    int at = 0;
    for (int i = 0; i < list->count; i++) {
        int order = rc_natural_compare(list->names[i].name, name);
        is_new &= order != 0;
        at += list->names[i].weight > weight || (list->names[i].weight == weight && order < 0);
    }
    if (is_new && at <= RC_NAMES_SAID) {
        list->count += list->count <= RC_NAMES_SAID;
        memmove(&list->names[at + 1], &list->names[at],
                (size_t)(list->count - 1 - at) * sizeof *list->names);
        snprintf(list->names[at].name, room, "%s", name);
        list->names[at].weight = weight;
    }
    pthread_mutex_unlock(&remarks->lock);
}

void rc_remarks_add_cut(rc_remarks *remarks, const char *message) {
    pthread_mutex_lock(&remarks->lock);
    int order = *remarks->cut ? rc_natural_compare(message, remarks->cut) : -1;
    remarks->has_more_cuts |= *remarks->cut && order != 0;
    if (order < 0)
        snprintf(remarks->cut, sizeof remarks->cut, "%s", message);
    pthread_mutex_unlock(&remarks->lock);
}

bool rc_remarks_add_line(rc_remarks *remarks, rc_joined_row_kind kind, const char *line) {
    rc_names *lines = &remarks->lines[kind];
    pthread_mutex_lock(&remarks->lock);
    bool ok = rc_names_contain(*lines, line);
    if (!ok && (ok = rc_names_add(lines, rc_arena_format(&remarks->arena, "%s", line),
                                  &remarks->arena, NULL)))
        rc_names_sort(*lines);
    pthread_mutex_unlock(&remarks->lock);
    return ok;
}

void rc_remarks_say(const rc_remarks *remarks, bool has_spec,
                    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)))) {
    static const char *const texts[] = {
        [RC_REMARK_COPIED] = "copied as they are, since they are no streams of an episode",
        [RC_REMARK_TEXT] = "copied as they are",
        [RC_REMARK_UNREAD] = "warning: neither resampled nor copied",
        [RC_REMARK_DANGLING] = "warning: links that lead nowhere, and still do",
        [RC_REMARK_STALE] =
            "warning: left as they are, since they did not state the old rate or length",
        [RC_REMARK_RATE] = "warning: files that state another rate than was given",
        [RC_REMARK_PADDING] = "rows inside gaps hold the row before, and these mark them",
        [RC_REMARK_EMPTY_EPISODE] = "note: episodes with no rows, which give none",
        [RC_REMARK_EMPTY_FILE] = "note: files with no rows, which are copied",
    };
    for (size_t i = 0; i < remarks->lines[RC_LINE_RECOGNISED].count; i++)
        say("recognised: %s", remarks->lines[RC_LINE_RECOGNISED].names[i]);
    for (int remark = 0; remark < RC_REMARK_COUNT; remark++) {
        const rc_remarked *said = &remarks->lists[remark];
        char list[2200] = "";
        for (int i = 0; i < said->count; i++)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? ", " : "",
                     i < RC_NAMES_SAID ? said->names[i].name : "and more");
        if (said->count)
            say("%s: %s", texts[remark], list);
    }
    if (*remarks->cut)
        say("warning: %s%s", remarks->cut, remarks->has_more_cuts ? ". Others are cut too" : "");
    for (size_t i = 0; i < remarks->lines[RC_LINE_ADVICE].count; i++)
        say("warning: %s", remarks->lines[RC_LINE_ADVICE].names[i]);
    if (remarks->lines[RC_LINE_ADVICE].count && !has_spec)
        say("`robocached init PATH` writes a spec for such declarations, which `resample` takes in "
            "place of the PATH");
}

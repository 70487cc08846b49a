#include "daemon/resample/remarks.h"

#include "daemon/base/text.h"

#include <stdio.h>
#include <string.h>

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

void rc_remarks_say(const rc_remarks *remarks,
                    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)))) {
    static const char *const texts[] = {
        [RC_REMARK_COPIED] = "copied as they are, since they are no streams of an episode",
        [RC_REMARK_TEXT] = "copied as they are, with any rate or length in them",
        [RC_REMARK_UNREAD] = "warning: neither resampled nor copied",
        [RC_REMARK_DANGLING] = "warning: links that lead nowhere, and still do",
        [RC_REMARK_STALE] =
            "warning: left as they are, since they did not state the old rate or length",
        [RC_REMARK_ROTATION] =
            "warning: interpolated as plain numbers; rotations and angles need `kinds`",
        [RC_REMARK_RATE] = "warning: files that state another rate than was given",
        [RC_REMARK_GAP] = "warning: gaps that were interpolated over, for want of a `max_gap`",
        [RC_REMARK_CUT] = "warning: cut by this much, to the time that all streams cover",
        [RC_REMARK_LAYOUT] = "warning: episodes that are in doubt, for want of a `layout`",
    };
    for (int remark = 0; remark < RC_REMARK_COUNT; remark++) {
        const rc_remarked *said = &remarks->lists[remark];
        char list[2200] = "";
        for (int i = 0; i < said->count; i++)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? ", " : "",
                     i < RC_NAMES_SAID ? said->names[i].name : "and more");
        if (said->count)
            say("%s: %s", texts[remark], list);
    }
}

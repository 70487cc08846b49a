#include "daemon/resample/summary.h"

#include "daemon/base/text.h"

#include <stdio.h>
#include <string.h>

void rc_summary_add(rc_summary *summary, rc_summary_topic topic, const char *name, double weight) {
    rc_summary_names *list = &summary->lists[topic];
    size_t room = sizeof list->names->name, length = strlen(name);
    name += length < room ? 0 : length - room + 1; /* a path's end says most */
    pthread_mutex_lock(&summary->lock);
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
    pthread_mutex_unlock(&summary->lock);
}

void rc_summary_add_cut(rc_summary *summary, const char *message) {
    pthread_mutex_lock(&summary->lock);
    int order = *summary->cut ? rc_natural_compare(message, summary->cut) : -1;
    summary->has_more_cuts |= *summary->cut && order != 0;
    if (order < 0)
        snprintf(summary->cut, sizeof summary->cut, "%s", message);
    pthread_mutex_unlock(&summary->lock);
}

bool rc_summary_add_line(rc_summary *summary, rc_summary_line_kind kind, const char *line) {
    rc_names *lines = &summary->lines[kind];
    pthread_mutex_lock(&summary->lock);
    bool ok = rc_names_contain(*lines, line);
    if (!ok && (ok = rc_names_add(lines, rc_arena_format(&summary->arena, "%s", line),
                                  &summary->arena, NULL)))
        rc_names_sort(*lines);
    pthread_mutex_unlock(&summary->lock);
    return ok;
}

void rc_summary_print(const rc_summary *summary, bool has_spec,
                      void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)))) {
    static const char *const texts[] = {
        [RC_SUMMARY_COPIED] = "copied as they are, since they are no streams of an episode",
        [RC_SUMMARY_TEXT] = "copied as they are",
        [RC_SUMMARY_UNREAD] = "warning: neither resampled nor copied",
        [RC_SUMMARY_DANGLING] = "warning: links that lead nowhere, and still do",
        [RC_SUMMARY_STALE] =
            "warning: left as they are, since they did not state the old rate or length",
        [RC_SUMMARY_RATE] = "warning: files that state another rate than was given",
        [RC_SUMMARY_PADDING] = "rows inside gaps hold the row before, and these mark them",
        [RC_SUMMARY_EMPTY_EPISODE] = "note: episodes with no rows, which give none",
        [RC_SUMMARY_EMPTY_FILE] = "note: files with no rows, which are copied",
    };
    for (size_t i = 0; i < summary->lines[RC_LINE_RECOGNISED].count; i++)
        say("recognised: %s", summary->lines[RC_LINE_RECOGNISED].names[i]);
    for (int topic = 0; topic < RC_SUMMARY_COUNT; topic++) {
        const rc_summary_names *said = &summary->lists[topic];
        char list[2200] = "";
        for (int i = 0; i < said->count; i++)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? ", " : "",
                     i < RC_NAMES_SAID ? said->names[i].name : "and more");
        if (said->count)
            say("%s: %s", texts[topic], list);
    }
    if (*summary->cut)
        say("warning: %s%s", summary->cut, summary->has_more_cuts ? ". Others are cut too" : "");
    for (size_t i = 0; i < summary->lines[RC_LINE_ADVICE].count; i++)
        say("warning: %s", summary->lines[RC_LINE_ADVICE].names[i]);
    if (summary->lines[RC_LINE_ADVICE].count && !has_spec)
        say("`robocached init PATH` writes a spec for such declarations, which `resample` takes in "
            "place of the PATH");
}

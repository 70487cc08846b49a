#include "daemon/resample/job.h"

#include "daemon/base/text.h"

#include <stdio.h>
#include <string.h>

enum { MEMORY_BYTES = 768 << 20 };

void rc_job_take_memory(rc_job *job, size_t bytes) {
    pthread_mutex_lock(&job->lock);
    while (job->memory_taken > 0 && job->memory_taken + bytes > MEMORY_BYTES)
        pthread_cond_wait(&job->memory_returned, &job->lock);
    job->memory_taken += bytes;
    pthread_mutex_unlock(&job->lock);
}

void rc_job_return_memory(rc_job *job, size_t bytes) {
    pthread_mutex_lock(&job->lock);
    job->memory_taken -= bytes;
    pthread_cond_broadcast(&job->memory_returned);
    pthread_mutex_unlock(&job->lock);
}

bool rc_job_goes_on(const rc_job *job, rc_error *error) {
    return !job->progress->cancelled || rc_fail(error, RC_INTERRUPTED, "interrupted");
}

void rc_job_explain(const rc_job *job, rc_error *error) {
    rc_doubt doubt;
    rc_short_text stream;
    char advice[512] = "";
    if (!rc_doubt_take_apart(error, &doubt, &stream))
        return;
    if (!job->spec_path)
        snprintf(advice, sizeof advice,
                 ". That goes in a spec%s%s%s, which `resample` takes in place of the PATH, and "
                 "`robocached init PATH` writes one",
                 *stream.text ? ", under `streams: {" : "", stream.text,
                 *stream.text ? ": ...}`" : "");
    rc_error_set(error, error->status, "%s%s. To take it as it is, add --accept %s", error->message,
                 advice, rc_doubt_names[doubt]);
}

bool rc_job_skips(const rc_job *job, const char *what, const rc_error *error) {
    bool skips = job->spec->skip_bad_episodes && error->status == RC_ERROR_DATA;
    if (skips && what) {
        rc_error said = *error;
        rc_job_explain(job, &said);
        job->say("warning: skipped %s: %s", what, said.message);
    }
    return skips;
}

bool rc_job_copies(const rc_job *job, const char *name) {
    for (size_t i = 0; i < job->copies.count; i++) {
        const char *pattern = job->copies.names[i];
        if (rc_star_match(pattern + strspn(pattern, "/"), name))
            return true;
    }
    return false;
}

void rc_job_note(rc_job *job, rc_summary_topic topic, const char *name, double weight) {
    rc_summary_names *list = &job->lists[topic];
    size_t room = sizeof list->names->name, length = strlen(name);
    name += length < room ? 0 : length - room + 1; /* a path's end says most */
    pthread_mutex_lock(&job->lock);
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
    pthread_mutex_unlock(&job->lock);
}

void rc_job_note_cut(rc_job *job, const char *message) {
    pthread_mutex_lock(&job->lock);
    int order = *job->cut ? rc_natural_compare(message, job->cut) : -1;
    job->has_more_cuts |= *job->cut && order != 0;
    if (order < 0)
        snprintf(job->cut, sizeof job->cut, "%s", message);
    pthread_mutex_unlock(&job->lock);
}

bool rc_job_note_line(rc_job *job, rc_summary_line_kind kind, const char *line) {
    rc_names *lines = &job->lines[kind];
    pthread_mutex_lock(&job->lock);
    bool ok = rc_names_contain(*lines, line);
    if (!ok &&
        (ok = rc_names_add(lines, rc_arena_format(&job->arena, "%s", line), &job->arena, NULL)))
        rc_names_sort(*lines);
    pthread_mutex_unlock(&job->lock);
    return ok;
}

void rc_job_print_summary(const rc_job *job) {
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
    for (size_t i = 0; i < job->lines[RC_LINE_RECOGNISED].count; i++)
        job->say("recognised: %s", job->lines[RC_LINE_RECOGNISED].names[i]);
    for (int topic = 0; topic < RC_SUMMARY_COUNT; topic++) {
        const rc_summary_names *said = &job->lists[topic];
        char list[2200] = "";
        for (int i = 0; i < said->count; i++)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? ", " : "",
                     i < RC_NAMES_SAID ? said->names[i].name : "and more");
        if (said->count)
            job->say("%s: %s", texts[topic], list);
    }
    if (*job->cut)
        job->say("warning: %s%s", job->cut, job->has_more_cuts ? ". Others are cut too" : "");
    for (size_t i = 0; i < job->lines[RC_LINE_ADVICE].count; i++)
        job->say("warning: %s", job->lines[RC_LINE_ADVICE].names[i]);
    if (job->lines[RC_LINE_ADVICE].count && !job->spec_path)
        job->say(
            "`robocached init PATH` writes a spec for such declarations, which `resample` takes in "
            "place of the PATH");
}

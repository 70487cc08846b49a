/* What a job says once, at its end: for each topic, the first few names. */
#ifndef RC_RESAMPLE_SUMMARY_H
#define RC_RESAMPLE_SUMMARY_H

#include "daemon/base/names.h"

#include <pthread.h>

typedef enum rc_summary_topic {
    RC_SUMMARY_COPIED,
    RC_SUMMARY_TEXT,
    RC_SUMMARY_UNREAD,
    RC_SUMMARY_DANGLING,
    RC_SUMMARY_STALE,
    RC_SUMMARY_RATE,
    RC_SUMMARY_PADDING,
    RC_SUMMARY_EMPTY_EPISODE,
    RC_SUMMARY_EMPTY_FILE,
    RC_SUMMARY_COUNT
} rc_summary_topic;

/* Sentences about one stream each, all of which are said. */
typedef enum rc_summary_line_kind {
    RC_LINE_RECOGNISED,
    RC_LINE_ADVICE,
    RC_LINE_COUNT
} rc_summary_line_kind;

enum { RC_NAMES_SAID = 8 };

/* The heaviest first. One more than is said shows that there are more. */
typedef struct rc_summary_names {
    struct {
        char name[256];
        double weight;
    } names[RC_NAMES_SAID + 1];
    int count;
} rc_summary_names;

/* Initialise the lock, and zero the rest. */
typedef struct rc_summary {
    pthread_mutex_t lock;
    rc_summary_names lists[RC_SUMMARY_COUNT];
    rc_names lines[RC_LINE_COUNT];
    char cut[1024]; /* the first, in natural order, of what is said of short streams */
    bool has_more_cuts;
    rc_arena arena;
} rc_summary;

/* Any thread may call these. The last is false without memory. */
void rc_summary_add(rc_summary *summary, rc_summary_topic topic, const char *name, double weight);
void rc_summary_add_cut(rc_summary *summary, const char *message);
bool rc_summary_add_line(rc_summary *summary, rc_summary_line_kind kind, const char *line);

void rc_summary_print(const rc_summary *summary, bool has_spec,
                      void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2))));

#endif

/* What a conversion says once, at its end: for each kind of remark, the first few names. */
#ifndef RC_RESAMPLE_REMARKS_H
#define RC_RESAMPLE_REMARKS_H

#include "daemon/base/names.h"

#include <pthread.h>

typedef enum rc_remark {
    RC_REMARK_COPIED,
    RC_REMARK_TEXT,
    RC_REMARK_UNREAD,
    RC_REMARK_DANGLING,
    RC_REMARK_STALE,
    RC_REMARK_RATE,
    RC_REMARK_PADDING,
    RC_REMARK_EMPTY_EPISODE,
    RC_REMARK_EMPTY_FILE,
    RC_REMARK_COUNT
} rc_remark;

/* Sentences about one stream each, all of which are said. */
typedef enum rc_joined_row_kind {
    RC_LINE_RECOGNISED,
    RC_LINE_ADVICE,
    RC_LINE_COUNT
} rc_joined_row_kind;

enum { RC_NAMES_SAID = 8 };

/* The weightiest first. One more than is said shows that there are more. */
typedef struct rc_remarked {
    struct {
        char name[256];
        double weight;
    } names[RC_NAMES_SAID + 1];
    int count;
} rc_remarked;

/* Initialise the lock, and zero the rest. */
typedef struct rc_remarks {
    pthread_mutex_t lock;
    rc_remarked lists[RC_REMARK_COUNT];
    rc_names lines[RC_LINE_COUNT];
    char cut[1024]; /* the first, in natural order, of what is said of short streams */
    bool has_more_cuts;
    rc_arena arena;
} rc_remarks;

void rc_remarks_free(rc_remarks *remarks);

/* Any thread may call these. The last is false without memory. */
void rc_remarks_add(rc_remarks *remarks, rc_remark remark, const char *name, double weight);
void rc_remarks_add_cut(rc_remarks *remarks, const char *message);
bool rc_remarks_add_line(rc_remarks *remarks, rc_joined_row_kind kind, const char *line);

void rc_remarks_say(const rc_remarks *remarks, bool has_spec,
                    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2))));

#endif

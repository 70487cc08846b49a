#include "daemon/base/file_calls.h"

#include "daemon/base/log.h"

#include <pthread.h>
#include <stdio.h>

/* Each thread has its own lock, so readers of small rows do not queue for one. */
typedef struct caller {
    pthread_mutex_t lock; /* guards the next two */
    const char *path;     /* NULL between calls */
    double since;
    bool is_listed;
    struct caller *next;
} caller;

static _Thread_local caller own = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static caller *callers;
static pthread_key_t at_thread_exit;
static bool has_key;

static void unlist(void *leaving) {
    pthread_mutex_lock(&list_lock);
    caller **link = &callers;
    while (*link != leaving)
        link = &(*link)->next;
    *link = (*link)->next;
    pthread_mutex_unlock(&list_lock);
}

static void enlist(void) {
    pthread_mutex_lock(&list_lock);
    has_key = has_key || pthread_key_create(&at_thread_exit, unlist) == 0;
    if ((own.is_listed = has_key && pthread_setspecific(at_thread_exit, &own) == 0)) {
        own.next = callers;
        callers = &own;
    }
    pthread_mutex_unlock(&list_lock);
}

static void wait_for(const char *path) {
    double now = path ? rc_seconds() : 0;
    pthread_mutex_lock(&own.lock);
    own.path = path;
    own.since = now;
    pthread_mutex_unlock(&own.lock);
}

const char *rc_file_call_begin(const char *path) {
    const char *outer = own.path;
    if (!own.is_listed)
        enlist();
    wait_for(path);
    return outer;
}

void rc_file_call_end(const char *const *outer) {
    wait_for(*outer);
}

bool rc_file_call_overdue(double seconds, char path[PATH_MAX]) {
    double oldest = rc_seconds() - seconds;
    bool found = false;
    pthread_mutex_lock(&list_lock);
    for (caller *each = callers; each; each = each->next) {
        pthread_mutex_lock(&each->lock);
        if (each->path && each->since <= oldest) {
            oldest = each->since;
            snprintf(path, PATH_MAX, "%s", each->path);
            found = true;
        }
        pthread_mutex_unlock(&each->lock);
    }
    pthread_mutex_unlock(&list_lock);
    return found;
}

#include "daemon/commands/terminal.h"

#include "daemon/base/text.h"
#include "daemon/dataset/index/index.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, REDRAW_NS = 100000000 };

static const char clear_line[] = "\r\x1b[K";

/* A process has one stderr. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    pthread_t painter;
    const char *label;
    const rc_progress *progress; /* NULL without a bar */
} bar = {.lock = PTHREAD_MUTEX_INITIALIZER, .stopped = PTHREAD_COND_INITIALIZER};

void rc_say(const char *format, ...) {
    char message[2560], escaped[4 * sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    rc_escape_controls(message, escaped, sizeof escaped);
    pthread_mutex_lock(&bar.lock);
    fprintf(stderr, "%srobocached: %s\n", bar.progress ? clear_line : "", escaped);
    pthread_mutex_unlock(&bar.lock);
}

int rc_say_error(const rc_error *error) {
    rc_say("error: %s", error->message);
    return rc_exit_status(error);
}

static void draw(void) {
    unsigned long long done = bar.progress->done, total = bar.progress->total;
    double share = total == 0 ? 0 : done < total ? (double)done / (double)total : 1;
    char marks[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        marks[i] = i < (int)(share * BAR_WIDTH) ? '#' : '.';
    fprintf(stderr, "\r%s [%s] %3d%%\x1b[K", bar.label, marks, (int)(100 * share));
}

static void *paint(void *unused) {
    pthread_mutex_lock(&bar.lock);
    while (bar.progress) {
        draw();
        struct timespec next;
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += (next.tv_nsec + REDRAW_NS) / 1000000000;
        next.tv_nsec = (next.tv_nsec + REDRAW_NS) % 1000000000;
        pthread_cond_timedwait(&bar.stopped, &bar.lock, &next);
    }
    pthread_mutex_unlock(&bar.lock);
    return unused;
}

void rc_bar_start(const char *label, const rc_progress *progress) {
    if (!isatty(STDERR_FILENO))
        return;
    pthread_mutex_lock(&bar.lock);
    bar.label = label;
    bar.progress = pthread_create(&bar.painter, NULL, paint, NULL) == 0 ? progress : NULL;
    if (bar.progress)
        draw();
    pthread_mutex_unlock(&bar.lock);
}

void rc_bar_stop(void) {
    pthread_mutex_lock(&bar.lock);
    bool shown = bar.progress;
    bar.progress = NULL;
    if (shown)
        fputs(clear_line, stderr);
    pthread_cond_signal(&bar.stopped);
    pthread_mutex_unlock(&bar.lock);
    if (shown)
        pthread_join(bar.painter, NULL);
}

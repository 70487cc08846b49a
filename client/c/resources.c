#include "client/c/resources.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    DESCRIPTORS = 12, /* ZeroMQ's threads and sockets, the connection and the ring */
    THREADS = 2       /* its I/O thread and its reaper */
};

static bool check_descriptors(rc_error *error) {
    int taken[DESCRIPTORS], count = 0;
    while (count < DESCRIPTORS && (taken[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    bool ok = count == DESCRIPTORS ||
              rc_fail(error, RC_ERROR_RESOURCE, "a loader needs %d free descriptors: %s",
                      DESCRIPTORS, strerror(errno));
    while (count > 0)
        close(taken[--count]);
    return ok;
}

static void *pass_gate(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* The gate keeps them all alive at once. */
static bool check_threads(rc_error *error) {
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_t threads[THREADS];
    int count = 0, fault = 0;
    pthread_mutex_lock(&gate);
    while (count < THREADS && !(fault = pthread_create(&threads[count], NULL, pass_gate, &gate)))
        count++;
    pthread_mutex_unlock(&gate);
    while (count > 0)
        pthread_join(threads[--count], NULL);
    pthread_mutex_destroy(&gate);
    return !fault || rc_fail(error, RC_ERROR_RESOURCE, "a loader needs %d threads: %s", THREADS,
                             strerror(fault));
}

bool rc_check_resources(rc_error *error) {
    return check_descriptors(error) && check_threads(error);
}

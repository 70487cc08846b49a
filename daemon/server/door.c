#include "daemon/server/door.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPARES = 8, NEEDED_TO_START = 24, MOST_STRANGERS = 2048, PAUSE_MS = 10 };

/* ZeroMQ does not tell the door of a close, so an entry may be stale. The inode shows that. */
typedef struct guest {
    uint64_t number; /* in order of arrival; 0 for none */
    ino_t inode;
    unsigned vouchers;
} guest;

static struct {
    pthread_mutex_t lock;
    atomic_int taken_over;
    int spares[SPARES + NEEDED_TO_START], spare_count;
    guest *guests; /* by descriptor */
    int room;
    uint64_t arrivals;
    double shortage_logged, crowd_logged;
} door = {.lock = PTHREAD_MUTEX_INITIALIZER, .taken_over = -1};

static bool keep_spares(int count) {
    while (door.spare_count > count)
        close(door.spares[--door.spare_count]);
    for (int fd; door.spare_count < count && (fd = eventfd(0, EFD_CLOEXEC)) >= 0;)
        door.spares[door.spare_count++] = fd;
    return door.spare_count == count;
}

bool rc_door_open(rc_error *error) {
    bool ok = keep_spares(SPARES + NEEDED_TO_START) ||
              rc_fail(error, RC_ERROR_RESOURCE, "too few descriptors to start: %s; raise ulimit -n",
                      strerror(errno));
    keep_spares(ok ? SPARES : 0);
    return ok;
}

static rlim_t descriptor_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool rc_door_check_room(rc_error *error) {
    pthread_mutex_lock(&door.lock);
    bool ok = keep_spares(SPARES) ||
              rc_fail(error, RC_ERROR_RESOURCE,
                      "the daemon is out of descriptors: %s; its ulimit -n is %llu",
                      strerror(errno), (unsigned long long)descriptor_limit());
    pthread_mutex_unlock(&door.lock);
    return ok;
}

void rc_door_close(void) {
    door.taken_over = -1;
    keep_spares(0);
    free(door.guests);
    door.guests = NULL;
    door.room = 0;
}

void rc_door_take_over(int listener) {
    door.taken_over = listener;
}

/* Returns -1 unless there are too many. */
static int oldest_stranger(void) {
    int oldest = -1;
    rlim_t count = 0;
    for (int fd = 0; fd < door.room; fd++) {
        if (!door.guests[fd].number || door.guests[fd].vouchers)
            continue;
        count++;
        if (oldest < 0 || door.guests[fd].number < door.guests[oldest].number)
            oldest = fd;
    }
    return count > MOST_STRANGERS || count > descriptor_limit() / 4 ? oldest : -1;
}

/* Its owner sees the end of the stream, and closes it. */
static void show_out(int fd) {
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_ino == door.guests[fd].inode &&
        shutdown(fd, SHUT_RDWR) == 0 && rc_log_is_due(&door.crowd_logged))
        rc_log("too many connections have opened no loader; closing the oldest");
    door.guests[fd] = (guest){0};
}

static bool enrol(int fd) {
    struct stat status;
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0 ||
        fstat(fd, &status) != 0)
        return false;
    if (fd >= door.room) {
        int room = 2 * fd + 1;
        guest *guests = realloc(door.guests, (size_t)room * sizeof *guests);
        if (!guests)
            return false;
        memset(guests + door.room, 0, (size_t)(room - door.room) * sizeof *guests);
        door.guests = guests;
        door.room = room;
    }
    door.guests[fd] = (guest){++door.arrivals, status.st_ino, 0};
    for (int oldest; (oldest = oldest_stranger()) >= 0;)
        show_out(oldest);
    return true;
}

static bool is_shortage(int cause) {
    return cause == EMFILE || cause == ENFILE || cause == ENOBUFS || cause == ENOMEM;
}

int rc_door_accept(int listener) {
    pthread_mutex_lock(&door.lock);
    keep_spares(SPARES);
    int fd = accept(listener, NULL, NULL);
    while (fd < 0 && is_shortage(errno) && door.spare_count > 0) {
        keep_spares(door.spare_count - 1);
        fd = accept(listener, NULL, NULL);
    }
    bool stuck = fd < 0 && is_shortage(errno);
    /* The last spare is for turning callers away. */
    if (fd >= 0 && (door.spare_count == 0 || !enrol(fd))) {
        close(fd);
        fd = -1;
        if (rc_log_is_due(&door.shortage_logged))
            rc_log("closed a new connection, for want of descriptors or memory");
    }
    if (fd < 0)
        keep_spares(SPARES);
    pthread_mutex_unlock(&door.lock);
    /* Other threads have taken every spare, and the listener stays readable. */
    if (stuck)
        poll(NULL, 0, PAUSE_MS);
    if (fd < 0)
        errno = EAGAIN;
    return fd;
}

void rc_door_hang_up(int fd) {
    pthread_mutex_lock(&door.lock);
    door.guests[fd] = (guest){0};
    close(fd);
    pthread_mutex_unlock(&door.lock);
}

/* ZeroMQ reads the address only for filters, of which we set none. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int accept4(int listener, struct sockaddr *address,
                                                   socklen_t *size, int flags) {
    return listener == door.taken_over ? rc_door_accept(listener)
                                       : (int)syscall(SYS_accept4, listener, address, size, flags);
}

rc_ticket rc_door_vouch(int fd) {
    rc_ticket ticket = {0};
    pthread_mutex_lock(&door.lock);
    if (fd >= 0 && fd < door.room && door.guests[fd].number) {
        door.guests[fd].vouchers++;
        ticket = (rc_ticket){fd, door.guests[fd].number};
    }
    pthread_mutex_unlock(&door.lock);
    return ticket;
}

void rc_door_disown(rc_ticket ticket) {
    pthread_mutex_lock(&door.lock);
    if (ticket.number && door.guests[ticket.fd].number == ticket.number)
        door.guests[ticket.fd].vouchers--;
    pthread_mutex_unlock(&door.lock);
}

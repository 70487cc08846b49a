#undef _FORTIFY_SOURCE /* which has a recv of its own */

#include "daemon/server/acceptor.h"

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

enum { SPARES = 8, NEEDED_TO_START = 24, MOST_UNPROTECTED = 2048, PAUSE_MS = 10 };

/* ZeroMQ does not tell the acceptor of a close, so an entry may be stale. The inode shows that. */
typedef struct accepted_socket {
    uint64_t number; /* in order of arrival; 0 for none */
    ino_t inode;
    unsigned sessions; /* that protect it */
    size_t pending;    /* bytes read since its last whole message */
} accepted_socket;

static struct {
    pthread_mutex_t lock;
    atomic_int taken_over;
    int spares[SPARES + NEEDED_TO_START], spare_count;
    accepted_socket *sockets; /* by descriptor */
    int room;
    uint64_t arrivals;
    double shortage_logged, excess_logged, oversize_logged;
} acceptor = {.lock = PTHREAD_MUTEX_INITIALIZER, .taken_over = -1};

static bool keep_spares(int count) {
    while (acceptor.spare_count > count)
        close(acceptor.spares[--acceptor.spare_count]);
    for (int fd; acceptor.spare_count < count && (fd = eventfd(0, EFD_CLOEXEC)) >= 0;)
        acceptor.spares[acceptor.spare_count++] = fd;
    return acceptor.spare_count == count;
}

bool rc_acceptor_open(rc_error *error) {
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

bool rc_acceptor_check_room(rc_error *error) {
    pthread_mutex_lock(&acceptor.lock);
    bool ok = keep_spares(SPARES) ||
              rc_fail(error, RC_ERROR_RESOURCE,
                      "the daemon is out of descriptors: %s; its ulimit -n is %llu",
                      strerror(errno), (unsigned long long)descriptor_limit());
    pthread_mutex_unlock(&acceptor.lock);
    return ok;
}

void rc_acceptor_close(void) {
    acceptor.taken_over = -1;
    pthread_mutex_lock(&acceptor.lock);
    keep_spares(0);
    free(acceptor.sockets);
    acceptor.sockets = NULL;
    acceptor.room = 0;
    pthread_mutex_unlock(&acceptor.lock);
}

void rc_acceptor_take_over(int listener) {
    acceptor.taken_over = listener;
}

/* Returns -1 unless there are too many. */
static int oldest_unprotected(void) {
    int oldest = -1;
    rlim_t count = 0;
    for (int fd = 0; fd < acceptor.room; fd++) {
        if (!acceptor.sockets[fd].number || acceptor.sockets[fd].sessions)
            continue;
        count++;
        if (oldest < 0 || acceptor.sockets[fd].number < acceptor.sockets[oldest].number)
            oldest = fd;
    }
    return count > MOST_UNPROTECTED || count > descriptor_limit() / 4 ? oldest : -1;
}

/* Its owner sees the end of the stream, and closes it. */
static bool shut_down(int fd) {
    struct stat status;
    bool done = fstat(fd, &status) == 0 && status.st_ino == acceptor.sockets[fd].inode &&
                shutdown(fd, SHUT_RDWR) == 0;
    acceptor.sockets[fd] = (accepted_socket){0};
    return done;
}

static accepted_socket *find(int fd) {
    return fd >= 0 && fd < acceptor.room && acceptor.sockets[fd].number ? &acceptor.sockets[fd]
                                                                        : NULL;
}

static bool track(int fd) {
    struct stat status;
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0 ||
        fstat(fd, &status) != 0)
        return false;
    if (fd >= acceptor.room) {
        int room = 2 * fd + 1;
        accepted_socket *sockets = realloc(acceptor.sockets, (size_t)room * sizeof *sockets);
        if (!sockets)
            return false;
        memset(sockets + acceptor.room, 0, (size_t)(room - acceptor.room) * sizeof *sockets);
        acceptor.sockets = sockets;
        acceptor.room = room;
    }
    acceptor.sockets[fd] = (accepted_socket){.number = ++acceptor.arrivals, .inode = status.st_ino};
    for (int oldest; (oldest = oldest_unprotected()) >= 0;)
        if (shut_down(oldest) && rc_log_is_due(&acceptor.excess_logged))
            rc_log("too many connections have opened no loader; closing the oldest");
    return true;
}

static bool is_shortage(int cause) {
    return cause == EMFILE || cause == ENFILE || cause == ENOBUFS || cause == ENOMEM;
}

int rc_acceptor_accept(int listener) {
    pthread_mutex_lock(&acceptor.lock);
    keep_spares(SPARES);
    int fd = accept(listener, NULL, NULL);
    while (fd < 0 && is_shortage(errno) && acceptor.spare_count > 0) {
        keep_spares(acceptor.spare_count - 1);
        fd = accept(listener, NULL, NULL);
    }
    bool stuck = fd < 0 && is_shortage(errno);
    /* The last spare is for refusing connections. */
    if (fd >= 0 && (acceptor.spare_count == 0 || !track(fd))) {
        close(fd);
        fd = -1;
        if (rc_log_is_due(&acceptor.shortage_logged))
            rc_log("closed a new connection, for want of descriptors or memory");
    }
    if (fd < 0)
        keep_spares(SPARES);
    pthread_mutex_unlock(&acceptor.lock);
    /* Other threads have taken every spare, and the listener stays readable. */
    if (stuck)
        poll(NULL, 0, PAUSE_MS);
    if (fd < 0)
        errno = EAGAIN;
    return fd;
}

void rc_acceptor_hang_up(int fd) {
    pthread_mutex_lock(&acceptor.lock);
    acceptor.sockets[fd] = (accepted_socket){0};
    close(fd);
    pthread_mutex_unlock(&acceptor.lock);
}

/* ZeroMQ reads the address only for filters, of which we set none. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int accept4(int listener, struct sockaddr *address,
                                                   socklen_t *size, int flags) {
    return listener == acceptor.taken_over
               ? rc_acceptor_accept(listener)
               : (int)syscall(SYS_accept4, listener, address, size, flags);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) ssize_t recv(int fd, void *buffer, size_t size, int flags) {
    ssize_t got = recvfrom(fd, buffer, size, flags, NULL, NULL);
    if (got <= 0)
        return got;
    pthread_mutex_lock(&acceptor.lock);
    accepted_socket *socket = find(fd);
    if (socket && (socket->pending += (size_t)got) > RC_LARGEST_MESSAGE && shut_down(fd) &&
        rc_log_is_due(&acceptor.oversize_logged))
        rc_log("closed a connection whose message is over %d MiB", RC_LARGEST_MESSAGE >> 20);
    pthread_mutex_unlock(&acceptor.lock);
    return got;
}

void rc_acceptor_message_ended(int fd) {
    pthread_mutex_lock(&acceptor.lock);
    accepted_socket *socket = find(fd);
    if (socket)
        socket->pending = 0;
    pthread_mutex_unlock(&acceptor.lock);
}

rc_ticket rc_acceptor_protect(int fd) {
    rc_ticket ticket = {0};
    pthread_mutex_lock(&acceptor.lock);
    accepted_socket *socket = find(fd);
    if (socket) {
        socket->sessions++;
        ticket = (rc_ticket){fd, socket->number};
    }
    pthread_mutex_unlock(&acceptor.lock);
    return ticket;
}

void rc_acceptor_unprotect(rc_ticket ticket) {
    pthread_mutex_lock(&acceptor.lock);
    if (ticket.number && acceptor.sockets[ticket.fd].number == ticket.number)
        acceptor.sockets[ticket.fd].sessions--;
    pthread_mutex_unlock(&acceptor.lock);
}

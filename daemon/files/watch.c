#include "daemon/files/watch.h"

#include "daemon/base/file_calls.h"
#include "daemon/files/root.h"
#include "daemon/files/saved.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

/* The journal, in the cache folder, holds the change times that were seen to be no write. With them
 * a file keeps its version in later daemons too, and so its saved index and its running loaders.
 * Records are appended without a lock. One that is torn matches no file, or gives a file a version
 * that nothing was saved under. */
enum { MOST_JOURNAL_BYTES = 16 << 20 };
static const char kind[] = "versions", name[] = "journal-1";

typedef struct journal_record {
    uint64_t hash;
    int64_t earlier_ns;
} journal_record;

static struct {
    pthread_mutex_t lock;
    journal_record *sorted;
    size_t count;
    time_t looked_at;
} known = {.lock = PTHREAD_MUTEX_INITIALIZER};

static journal_record record_of(const rc_file_version *now, int64_t earlier_ns) {
    return (journal_record){rc_file_hash(&(rc_file){.version = *now}, 0), earlier_ns};
}

/* A file of version `now` has the bytes that it had at an earlier change time. */
static void journal_add(const rc_file_version *now, int64_t earlier_ns) {
    char path[PATH_MAX];
    if (!rc_saved_path(kind, name, path))
        return;
    RC_FILE_CALL(path);
    rc_saved_make_folder(path);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0)
        return;
    journal_record own = record_of(now, earlier_ns);
    off_t size = lseek(fd, 0, SEEK_END);
    bool must_restart = size >= MOST_JOURNAL_BYTES || size % (off_t)sizeof own != 0;
    if ((must_restart && ftruncate(fd, 0) != 0) || write(fd, &own, sizeof own) != sizeof own)
        unlink(path);
    close(fd);
}

static int compare_records(const void *a, const void *b) {
    return memcmp(a, b, sizeof(uint64_t));
}

static void load_journal(void) {
    char path[PATH_MAX];
    if (!rc_saved_path(kind, name, path))
        return;
    RC_FILE_CALL(path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    off_t size = lseek(fd, 0, SEEK_END);
    size_t count =
        size > 0 && size <= MOST_JOURNAL_BYTES ? (size_t)size / sizeof(journal_record) : 0;
    journal_record *list = count && count != known.count ? malloc(count * sizeof *list) : NULL;
    if (list && !rc_file_read(path, fd, list, count * sizeof *list, 0)) {
        qsort(list, count, sizeof *list, compare_records);
        free(known.sorted);
        known.sorted = list;
        known.count = count;
    } else {
        free(list);
    }
    close(fd);
}

/* That earlier time; or the version's own. */
static int64_t journal_find(const rc_file_version *now) {
    journal_record own = record_of(now, now->changed_ns);
    time_t second = time(NULL);
    pthread_mutex_lock(&known.lock);
    /* Not for each of a dataset's files. */
    if (known.looked_at != second)
        load_journal();
    known.looked_at = second;
    const journal_record *found =
        known.count ? bsearch(&own, known.sorted, known.count, sizeof own, compare_records) : NULL;
    own = found ? *found : own;
    pthread_mutex_unlock(&known.lock);
    return own.earlier_ns;
}

/* A write through mmap shows only as its close. */
enum { WRITES = IN_MODIFY | IN_CLOSE_WRITE, TOUCHES = IN_ATTRIB | IN_MOVE_SELF };

/* The user's limit on watches is for all their programs, and for a daemon on each GPU. */
enum { SHARE_OF_WATCHES = 16 };

typedef struct watched {
    rc_file_version version;
    int64_t changed_ns; /* the latest change time that is known to be no write */
    int64_t touched_ns; /* when a change of attributes was last reported */
    uint64_t attributes[4];
    int number;      /* of its watch, or -1 */
    unsigned losses; /* as `all.losses` was when the watch began */
    bool is_written, is_queued;
    TAILQ_ENTRY(watched) in_queue;
    char path[];
} watched;

static struct {
    pthread_mutex_t lock;
    int events, wake;
    void *by_inode, *by_number; /* tsearch trees */
    int count, most, oldest;    /* of watches */
    unsigned losses;            /* of events, from a full queue */
    TAILQ_HEAD(, watched) touched;
} all = {PTHREAD_MUTEX_INITIALIZER, -1, -1, .touched = TAILQ_HEAD_INITIALIZER(all.touched)};

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

rc_file_version rc_version_of_status(const struct stat *status) {
    return (rc_file_version){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                             nanoseconds(status->st_mtim), nanoseconds(status->st_ctim)};
}

/* Two writes within one tick of the file system's clock leave the same times. Once that tick is
 * over, each further write shows. Times without a fraction come from a clock of whole seconds. */
static void wait_out_tick(struct timespec touched) {
    enum { LONGEST_TICK_NS = 20000000, PAUSE_US = 1000 };
    int64_t slack = touched.tv_nsec ? 0 : 2000000000;
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0; usleep(PAUSE_US)) {
        int64_t left = nanoseconds(touched) + slack - nanoseconds(now);
        if (left < 0 || left > slack + LONGEST_TICK_NS)
            return;
    }
}

static int compare_inodes(const void *a, const void *b) {
    return memcmp(a, b, offsetof(rc_file_version, size));
}

static int compare_numbers(const void *a, const void *b) {
    int x = ((const watched *)a)->number, y = ((const watched *)b)->number;
    return (x > y) - (x < y);
}

/* From here to rc_watch_version, the caller has the lock. */

static watched *find_inode(const rc_file_version *version) {
    watched **found = tfind(version, &all.by_inode, compare_inodes);
    return found ? *found : NULL;
}

static watched *find_number(int number) {
    watched **found = tfind(&(watched){.number = number}, &all.by_number, compare_numbers);
    return found ? *found : NULL;
}

static void forget_number(watched *file) {
    all.count -= file->number >= 0 && tdelete(file, &all.by_number, compare_numbers);
    file->number = -1;
}

static void forget(watched *file) {
    forget_number(file);
    tdelete(file, &all.by_inode, compare_inodes);
    if (file->is_queued)
        TAILQ_REMOVE(&all.touched, file, in_queue);
    free(file);
}

static void take_event(const struct inotify_event *event) {
    all.losses += (event->mask & IN_Q_OVERFLOW) != 0;
    watched *file = find_number(event->wd);
    if (!file)
        return;
    file->is_written |= (event->mask & WRITES) != 0;
    if (event->mask & TOUCHES) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        file->touched_ns = nanoseconds(now);
        if (!file->is_queued)
            TAILQ_INSERT_TAIL(&all.touched, file, in_queue);
        file->is_queued = true;
        eventfd_write(all.wake, 1);
    }
    if (event->mask & IN_IGNORED) /* it is deleted */
        forget(file);
}

/* An event on a file has no name, so all have one size. */
static void take_events(void) {
    for (struct inotify_event event; read(all.events, &event, sizeof event) > 0;)
        take_event(&event);
}

static bool has_same_size_and_time(const watched *file, const rc_file_version *now) {
    return file && memcmp(&file->version, now, offsetof(rc_file_version, changed_ns)) == 0;
}

static bool is_known(const watched *file, const rc_file_version *now) {
    return has_same_size_and_time(file, now) && file->changed_ns == now->changed_ns;
}

/* Returns whether the attributes differ from those that it had. */
static bool set_attributes(watched *file, const struct stat *status) {
    uint64_t now[] = {status->st_mode, status->st_uid, status->st_gid, status->st_nlink};
    bool differ = memcmp(now, file->attributes, sizeof now) != 0;
    memcpy(file->attributes, now, sizeof now);
    return differ;
}

static bool is_explained(watched *file, const rc_file_version *now, const struct stat *status) {
    if (!has_same_size_and_time(file, now) || file->is_written || file->losses != all.losses)
        return false;
    /* Another thread may have seen a later status first. */
    if (now->changed_ns <= file->changed_ns)
        return now->changed_ns >= file->version.changed_ns;
    if (!set_attributes(file, status) && now->changed_ns > file->touched_ns)
        return false;
    file->changed_ns = now->changed_ns;
    return true;
}

static void make_room(void) {
    while (all.count > all.most) {
        watched *file = find_number(all.oldest++);
        if (file) {
            inotify_rm_watch(all.events, file->number);
            forget_number(file);
        }
    }
}

/* Takes `file`. */
static void keep(watched *file) {
    if (find_inode(&file->version))
        take_events(); /* what was reported so far is about the entry that it replaces */
    watched *old = find_inode(&file->version);
    if (old)
        forget(old);
    file->losses = all.losses;
    if (!tsearch(file, &all.by_inode, compare_inodes)) {
        free(file);
        return;
    }
    watched **kept = file->number < 0 ? NULL : tsearch(file, &all.by_number, compare_numbers);
    if (kept && *kept == file)
        all.count++;
    else
        file->number = -1;
    make_room();
}

/* Returns false, with the status's own version, unless that is one that is being watched. */
static bool recognise(const struct stat *status, rc_file_version *version) {
    rc_file_version now = *version = rc_version_of_status(status);
    pthread_mutex_lock(&all.lock);
    watched *file = find_inode(&now);
    bool is_same = is_known(file, &now), is_news = false;
    if (!is_same && has_same_size_and_time(file, &now)) {
        pthread_mutex_unlock(&all.lock);
        wait_out_tick(status->st_ctim);
        pthread_mutex_lock(&all.lock);
        take_events();
        file = find_inode(&now);
        is_news = !is_known(file, &now);
        is_same = is_explained(file, &now, status);
    }
    if (is_same)
        *version = file->version;
    pthread_mutex_unlock(&all.lock);
    if (is_same && is_news)
        journal_add(&now, version->changed_ns);
    return is_same;
}

rc_file_version rc_watch_version(const struct stat *status) {
    rc_file_version version;
    recognise(status, &version);
    return version;
}

rc_file_version rc_watch_add(const char *path, const struct stat *status) {
    rc_file_version version;
    if (recognise(status, &version))
        return version;
    wait_out_tick(status->st_ctim);
    rc_file_version now = version;
    version.changed_ns = journal_find(&now);
    size_t length = strlen(path) + 1;
    watched *file = malloc(sizeof *file + length);
    if (!file)
        return now;
    RC_FILE_CALL(path);
    *file = (watched){version, now.changed_ns,
                      .number = inotify_add_watch(all.events, path, WRITES | TOUCHES)};
    memcpy(file->path, path, length);
    set_attributes(file, status);
    pthread_mutex_lock(&all.lock);
    keep(file);
    pthread_mutex_unlock(&all.lock);
    /* What happened before the watch began was not reported. */
    struct stat again;
    if (rc_root_stat(path, &again) != 0 || again.st_ino != status->st_ino ||
        nanoseconds(again.st_ctim) != now.changed_ns) {
        pthread_mutex_lock(&all.lock);
        if ((file = find_inode(&now)))
            file->is_written = true;
        pthread_mutex_unlock(&all.lock);
    }
    return version;
}

static bool next_touched(char path[PATH_MAX]) {
    pthread_mutex_lock(&all.lock);
    take_events();
    watched *file = TAILQ_FIRST(&all.touched);
    if (file) {
        TAILQ_REMOVE(&all.touched, file, in_queue);
        file->is_queued = false;
        snprintf(path, PATH_MAX, "%s", file->path);
    }
    pthread_mutex_unlock(&all.lock);
    return file != NULL;
}

/* A file whose rows are all in memory is never read, but the journal must hear of its chmod. */
static void *follow_events(void *unused) {
    for (struct pollfd both[] = {{all.events, POLLIN, 0}, {all.wake, POLLIN, 0}};;) {
        poll(both, 2, -1);
        eventfd_read(all.wake, &(eventfd_t){0});
        struct stat status;
        for (char path[PATH_MAX]; next_touched(path);)
            if (rc_root_stat(path, &status) == 0)
                rc_watch_version(&status);
    }
    return unused;
}

static int allowed_watches(void) {
    char text[32] = "8192";
    FILE *limit = fopen("/proc/sys/fs/inotify/max_user_watches", "re");
    if (limit && fgets(text, sizeof text, limit) == NULL)
        text[0] = '\0';
    if (limit)
        fclose(limit);
    return (int)(strtol(text, NULL, 10) / SHARE_OF_WATCHES);
}

static void start(void) {
    all.most = allowed_watches();
    all.events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    all.wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    sigset_t every, before;
    sigfillset(&every);
    pthread_sigmask(SIG_SETMASK, &every, &before);
    pthread_t thread;
    if (all.events >= 0 && pthread_create(&thread, NULL, follow_events, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void rc_watch_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

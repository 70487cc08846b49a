/* Records are appended without a lock. One that is torn matches no file, or gives a file a version
 * that nothing was saved under. */
#include "daemon/files/journal.h"

#include "daemon/base/file_calls.h"
#include "daemon/files/saved.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_BYTES = 16 << 20 };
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

void rc_journal_add(const rc_file_version *now, int64_t earlier_ns) {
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
    bool must_restart = size >= MOST_BYTES || size % (off_t)sizeof own != 0;
    if ((must_restart && ftruncate(fd, 0) != 0) || write(fd, &own, sizeof own) != sizeof own)
        unlink(path);
    close(fd);
}

static int compare_records(const void *a, const void *b) {
    return memcmp(a, b, sizeof(uint64_t));
}

static void load(void) {
    char path[PATH_MAX];
    if (!rc_saved_path(kind, name, path))
        return;
    RC_FILE_CALL(path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    off_t size = lseek(fd, 0, SEEK_END);
    size_t count = size > 0 && size <= MOST_BYTES ? (size_t)size / sizeof(journal_record) : 0;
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

int64_t rc_journal_find(const rc_file_version *now) {
    journal_record own = record_of(now, now->changed_ns);
    time_t second = time(NULL);
    pthread_mutex_lock(&known.lock);
    /* Not for each of a dataset's files. */
    if (known.looked_at != second)
        load();
    known.looked_at = second;
    const journal_record *found =
        known.count ? bsearch(&own, known.sorted, known.count, sizeof own, compare_records) : NULL;
    own = found ? *found : own;
    pthread_mutex_unlock(&known.lock);
    return own.earlier_ns;
}

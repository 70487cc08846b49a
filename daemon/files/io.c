#include "daemon/files/io.h"

#include "daemon/base/file_calls.h"
#include "daemon/files/root.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static atomic_uint transient_faults;

unsigned rc_file_transient_faults(void) {
    return transient_faults;
}

void rc_file_count_transient_fault(void) {
    transient_faults++;
}

void rc_file_error(const char *path, rc_error *error) {
    transient_faults += errno != ENOENT && errno != ENOTDIR && errno != RC_OUTSIDE_ROOT;
    /* A shortage is no fault of the data, so `bad_episodes: skip` must not pass over it. */
    bool shortage = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    rc_error_set(error, shortage ? RC_ERROR_RESOURCE : RC_ERROR_DATA, "%s: %s", path,
                 rc_root_reason(errno));
}

uint64_t rc_file_hash(const rc_file *file, uint64_t seed) {
    rc_file_version lasting = file->version;
    lasting.device = 0; /* a new mount may change it */
    return XXH3_64bits_withSeed(&lasting, sizeof lasting, seed);
}

const char *rc_file_read(const char *path, int fd, void *out, size_t size, int64_t offset) {
    enum { MOST_AT_ONCE = 16 << 20 }; /* or a long read of a slow disk would seem to hang */
    for (size_t done = 0; done < size;) {
        RC_FILE_CALL(path);
        size_t part = size - done < MOST_AT_ONCE ? size - done : MOST_AT_ONCE;
        ssize_t got = pread(fd, (char *)out + done, part, offset + (int64_t)done);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            transient_faults++;
        if (got <= 0)
            return got ? strerror(errno) : "the file ends before them";
        done += (size_t)got;
    }
    return NULL;
}

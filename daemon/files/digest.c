#include "daemon/files/digest.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum { DIGEST_BLOCKS = 32, DIGEST_BLOCK_BYTES = 4096, COMPARED_BYTES = 64 << 10 };

static bool read_block(const rc_file *file, int fd, void *block, size_t size, uint64_t offset,
                       rc_error *error) {
    const char *fault = rc_file_read(file->path, fd, block, size, (int64_t)offset);
    return !fault || rc_fail(error, RC_ERROR_DATA, "%s cannot be read: %s", file->path, fault);
}

bool rc_file_digest(const rc_file *file, rc_short_text *digest, rc_error *error) {
    uint64_t bytes = file->version.size, hash = bytes;
    size_t size = bytes < DIGEST_BLOCK_BYTES ? bytes : DIGEST_BLOCK_BYTES;
    char block[DIGEST_BLOCK_BYTES];
    int fd;
    if (!rc_file_open(file, &fd, error))
        return false;
    bool ok = true;
    for (uint64_t i = 0; ok && i < DIGEST_BLOCKS; i++) {
        ok = read_block(file, fd, block, size, (bytes - size) * i / (DIGEST_BLOCKS - 1), error);
        hash = ok ? XXH3_64bits_withSeed(block, size, hash) : 0;
    }
    close(fd);
    snprintf(digest->text, sizeof digest->text, "%016" PRIx64, hash);
    return ok;
}

bool rc_files_are_equal(const rc_file *a, const rc_file *b, bool *equal, rc_error *error) {
    char x[COMPARED_BYTES], y[COMPARED_BYTES];
    int fds[] = {-1, -1};
    bool ok = rc_file_open(a, &fds[0], error) && rc_file_open(b, &fds[1], error);
    *equal = true;
    for (uint64_t at = 0; ok && *equal && at < a->version.size; at += sizeof x) {
        size_t size = a->version.size - at < sizeof x ? a->version.size - at : sizeof x;
        ok = read_block(a, fds[0], x, size, at, error) && read_block(b, fds[1], y, size, at, error);
        *equal = ok && memcmp(x, y, size) == 0;
    }
    for (int i = 0; i < 2; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return ok;
}

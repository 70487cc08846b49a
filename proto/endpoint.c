#include "proto/endpoint.h"

#include "proto/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SOCKET_PATH_BYTES = 107 };

void rc_uuid_text(const uint8_t uuid[16], char text[RC_UUID_TEXT_SIZE]) {
    int at = snprintf(text, RC_UUID_TEXT_SIZE, "GPU");
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        at += snprintf(text + at, RC_UUID_TEXT_SIZE - at, "%s%02x", dash ? "-" : "", uuid[i]);
    }
}

/* Not XDG_RUNTIME_DIR: it vanishes at logout, under a training that goes on, and batch jobs
 * inherit one that does not exist. */
bool rc_endpoint_folder(char folder[RC_FOLDER_SIZE], rc_error *error) {
    const size_t size = RC_FOLDER_SIZE;
    const char *chosen = rc_getenv("RC_RUNTIME_DIR", NULL);
    int length = chosen ? snprintf(folder, size, "%s", chosen)
                        : snprintf(folder, size, "/tmp/robocached-%u", geteuid());
    if (folder[0] != '/' || (size_t)length >= size)
        return rc_fail(error, RC_ERROR_USAGE, "RC_RUNTIME_DIR must be a short, absolute path");
    struct stat status;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return rc_fail(error, RC_ERROR_CONNECTION, "cannot create %s: %s", folder, strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return rc_fail(error, RC_ERROR_CONNECTION,
                       "%s must be a folder that only you can enter (mode 700); mend it, or name "
                       "another in RC_RUNTIME_DIR",
                       folder);
    return true;
}

bool rc_endpoint_default(const uint8_t *gpu_uuid, char endpoint[RC_ENDPOINT_SIZE],
                         rc_error *error) {
    char folder[RC_FOLDER_SIZE], device[RC_UUID_TEXT_SIZE] = "cpu";
    if (!rc_endpoint_folder(folder, error))
        return false;
    if (gpu_uuid)
        rc_uuid_text(gpu_uuid, device);
    /* Slurm kills a daemon along with the job that started it, so jobs must not share one. */
    const char *job = getenv("SLURM_JOB_ID");
    snprintf(endpoint, RC_ENDPOINT_SIZE, "ipc://%s/%s%s%.20s", folder, device, job ? "-job" : "",
             job ? job : "");
    return rc_endpoint_check(endpoint, error);
}

const char *rc_endpoint_path(const char *endpoint) {
    return strncmp(endpoint, "ipc://", 6) == 0 ? endpoint + 6 : NULL;
}

bool rc_endpoint_check(const char *endpoint, rc_error *error) {
    const char *path = rc_endpoint_path(endpoint);
    size_t longest = SOCKET_PATH_BYTES - strlen(RC_LIFELINE_SUFFIX);
    if (path && strlen(path) > longest)
        return rc_fail(error, RC_ERROR_USAGE, "%s: a socket's path may have at most %zu bytes",
                       endpoint, longest);
    /* ZeroMQ gives '@' and '*' meanings that leave no file to guard or to put a lifeline beside. */
    bool ipc = path && *path && *path != '@' && *path != '*';
    bool tcp = strncmp(endpoint, "tcp://", 6) == 0 && strchr(endpoint + 6, ':') &&
               strlen(endpoint) < RC_ENDPOINT_SIZE;
    if (!ipc && !tcp)
        return rc_fail(error, RC_ERROR_USAGE,
                       "'%s' is not an endpoint; write ipc:///path/to/socket or tcp://HOST:PORT",
                       endpoint);
    return true;
}

rc_status rc_status_of_errno(int cause) {
    return cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOSPC
               ? RC_ERROR_RESOURCE
               : RC_ERROR_CONNECTION;
}

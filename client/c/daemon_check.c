#include "client/c/daemon_check.h"

#include <jansson.h>
#include <string.h>

/* One that another job has started in another view would end with that job's container. */
rc_daemon_fit rc_judge_daemon(const rc_wire_open *request, const char *report) {
    char own[RC_FS_VIEW_TEXT_SIZE];
    rc_fs_view_text(request->view, own);
    json_t *root = json_loads(report, 0, NULL);
    const char *release, *view;
    int on_demand;
    bool understands = json_unpack(root, "{s:s, s:s, s:b}", "release", &release, "view", &view,
                                   "on_demand", &on_demand) == 0 &&
                       strverscmp(release, request->release) >= 0;
    rc_daemon_fit fit = !understands             ? RC_DAEMON_DOES_NOT_FIT
                        : strcmp(view, own) == 0 ? RC_DAEMON_FITS
                        : on_demand              ? RC_DAEMON_DOES_NOT_FIT
                                                 : RC_DAEMON_MAY_FIT;
    json_decref(root);
    return fit;
}

/* What the request needs of the fields that a daemon of 0.1 passes over, or NULL. */
static const char *added_need(const rc_wire_open *request) {
    if (request->augment != RC_AUGMENT_DEFAULT)
        return "`augment`";
    if (request->stats.size > 0)
        return "a loader's `stats`";
    bool names_home = request->token && memmem(request->spec.data, request->spec.size, "~/", 2);
    return names_home ? "this process's home folder" : NULL;
}

bool rc_check_daemon(const rc_wire_open *request, const rc_wire_opened *opened,
                     const char *endpoint, rc_error *error) {
    const char *need = opened->release ? NULL : added_need(request);
    if (need)
        return rc_fail(error, RC_ERROR_PROTOCOL,
                       "the daemon at %s is of release 0.1, which does not know %s; restart it "
                       "with release %s",
                       endpoint, need, request->release);
    for (uint32_t i = 0; request->token && i < opened->path_count; i++)
        if (rc_fs_view_hash_path(opened->paths[i].name) != opened->paths[i].hash)
            return rc_fail(error, RC_ERROR_DATA,
                           "%s is not the same for this process as for the daemon at %s: their "
                           "mounts, groups or working folders differ. Use a daemon that was "
                           "started beside this process, and a path that means the same to both",
                           opened->paths[i].name, endpoint);
    return true;
}

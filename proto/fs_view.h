/* Which file a path leads to depends on the process that asks. Loader and daemon compare these
 * hashes, so that a loader gets only the files that it would open itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct rc_fs_view {
    uint64_t mounts;   /* its namespaces, root folder, user and groups */
    uint64_t prefixes; /* the variables that tell HDF5 where a link's file is */
} rc_fs_view;

enum { RC_FS_VIEW_TEXT_SIZE = 33 };

rc_fs_view rc_fs_view_own(void);
void rc_fs_view_text(rc_fs_view view, char text[RC_FS_VIEW_TEXT_SIZE]);

/* False too without /proc, where a process cannot tell its namespace. */
bool rc_fs_view_shares_mounts(rc_fs_view a, rc_fs_view b);

/* Names the view and this release, in an endpoint. */
uint32_t rc_fs_view_tag(rc_fs_view view);

/* Which file or folder this process finds there, and whether it may read it. 0 if it finds none. */
uint64_t rc_fs_view_hash_path(const char *path);

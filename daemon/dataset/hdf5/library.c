#include "daemon/dataset/hdf5/library.h"

#include <stdio.h>

static herr_t keep_first(unsigned depth, const H5E_error2_t *entry, void *context) {
    rc_hdf5_reason *reason = context;
    if (depth == 0 && entry->desc)
        snprintf(reason->text, sizeof reason->text, "%s", entry->desc);
    return 0;
}

rc_hdf5_reason rc_hdf5_why(void) {
    rc_hdf5_reason reason = {"no reason given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &reason);
    return reason;
}

void rc_hdf5_close(hid_t id) {
    if (id >= 0)
        H5Idec_ref(id);
}

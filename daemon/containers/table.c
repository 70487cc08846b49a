/* Alone in its file, so that a test's program can link another list in its place. */
#include "daemon/containers/hdf5/container.h"

const rc_container *const rc_containers[] = {&rc_hdf5_container, NULL};

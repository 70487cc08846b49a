/* What the machine lets this process have. */
#ifndef RC_BASE_HOST_H
#define RC_BASE_HOST_H

#include <stddef.h>

/* The lowest memory limit of its control groups, as a container or Slurm sets one; or SIZE_MAX.
 * `root` is where /proc and /sys are, usually "". */
size_t rc_host_memory_limit(const char *root);

#endif

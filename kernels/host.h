/* What the machine lets this process have, as a container or Slurm limits it. Each gives the lowest
 * limit of the process's control groups, or SIZE_MAX. `root` is where /proc and /sys are: "". */
#pragma once

#include <stddef.h>

size_t rc_host_memory_limit(const char *root);
size_t rc_host_cpu_quota(const char *root); /* in cores, rounded up */

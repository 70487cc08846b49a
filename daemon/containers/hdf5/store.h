/* The owner of the HDF5 library, which does not scale across threads. Any thread may call these
 * functions; one at a time is inside HDF5. A process has one store. */
#ifndef RC_CONTAINERS_HDF5_STORE_H
#define RC_CONTAINERS_HDF5_STORE_H

#include "daemon/files/file.h"
#include "kernels/pool.h"

typedef struct rc_store rc_store;

/* Call it first in the process, before it has threads. */
void rc_store_prepare(void);

bool rc_store_open(rc_store **store, rc_error *error);
void rc_store_close(rc_store *store);

/* Lets one read spread its chunks over these threads. */
void rc_store_use_pool(rc_store *store, rc_pool *pool);

/* Lets go of the files and chunks that are kept between calls. */
void rc_store_forget(rc_store *store);

#endif

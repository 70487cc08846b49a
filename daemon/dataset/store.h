/* The owner of the HDF5 library, which does not scale across threads. Any thread may call these
 * functions; one at a time is inside HDF5. A process has one store. */
#ifndef RC_DATASET_STORE_H
#define RC_DATASET_STORE_H

#include "daemon/dataset/file.h"

typedef struct rc_store rc_store;

bool rc_store_open(rc_store **store, rc_error *error);
void rc_store_close(rc_store *store);

/* Closes the files that are kept open between calls. */
void rc_store_forget(rc_store *store);

#endif

/* HDF5 is one library for the whole process, and so is what we keep open in it. */
#ifndef RC_CONTAINERS_HDF5_PROCESS_H
#define RC_CONTAINERS_HDF5_PROCESS_H

#include "daemon/files/file.h"

void rc_hdf5_prepare(void);          /* before the process has threads */
bool rc_hdf5_start(rc_error *error); /* before it is used; later calls do nothing */
void rc_hdf5_forget(void);           /* closes what is kept open between calls */

/* Closes a file whose turn is over, so that the next one gets memory that is still warm. */
void rc_hdf5_release(const rc_file *file);

#endif

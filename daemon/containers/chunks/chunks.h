/* For the index and the streams, until they go through the container's table. */
#ifndef RC_CONTAINERS_CHUNKS_CHUNKS_H
#define RC_CONTAINERS_CHUNKS_CHUNKS_H

#include "daemon/containers/hdf5/array.h"
#include "daemon/containers/hdf5/chunk_source.h"

#define rc_codec_exists rc_filter_exists
#define rc_chunk_reader_close(reader, ok, error)                                                   \
    ((reader)->source = rc_hdf5_chunk_reader(store, array).source,                                 \
     rc_chunk_reader_close(reader, ok, error))
#define rc_chunking_identify(chunking, array) ((chunking)->identity = rc_array_identity(array))
#define rc_chunk_reader_open(reader, store, array, error)                                          \
    (*(reader) = rc_hdf5_chunk_reader(store, array), rc_chunk_reader_open(reader, error))

#endif

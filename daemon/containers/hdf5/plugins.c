#include "daemon/containers/hdf5/plugins.h"

#include "daemon/containers/chunks/filter.h"
#include "daemon/containers/hdf5/library.h"

static size_t run(int id, unsigned flags, size_t count, const unsigned *values, size_t size,
                  size_t *capacity, void **buffer) {
    rc_filter filter = {id, count < RC_MAX_FILTER_VALUES ? count : RC_MAX_FILTER_VALUES, {0}};
    for (unsigned i = 0; i < filter.value_count; i++)
        filter.values[i] = values[i];
    bool decode = flags & H5Z_FLAG_REVERSE;
    rc_span in = {*buffer, size};
    size_t room = size = rc_filter_room(&filter, decode, in);
    void *out = room ? H5allocate_memory(room, false) : NULL;
    rc_coder coder = {0};
    bool ok = out && !rc_filter_run(&coder, &filter, decode, in, out, &size);
    rc_coder_close(&coder);
    H5free_memory(ok ? *buffer : out);
    if (!ok)
        return 0;
    *buffer = out;
    *capacity = room;
    return size;
}

/* HDF5 does not tell a filter its own number. */
#define PLUGIN(name, id)                                                                           \
    static size_t name(unsigned flags, size_t count, const unsigned *values, size_t size,          \
                       size_t *capacity, void **buffer) {                                          \
        return run(id, flags, count, values, size, capacity, buffer);                              \
    }
PLUGIN(run_lzf, RC_FILTER_LZF)
PLUGIN(run_blosc, RC_FILTER_BLOSC)
PLUGIN(run_lz4, RC_FILTER_LZ4)
PLUGIN(run_bitshuffle, RC_FILTER_BITSHUFFLE)
PLUGIN(run_zstd, RC_FILTER_ZSTD)
PLUGIN(run_blosc2, RC_FILTER_BLOSC2)

bool rc_plugins_register(void) {
    static const H5Z_class2_t plugins[] = {
        {H5Z_CLASS_T_VERS, RC_FILTER_LZF, 1, 1, "lzf", NULL, NULL, run_lzf},
        {H5Z_CLASS_T_VERS, RC_FILTER_BLOSC, 1, 1, "blosc", NULL, NULL, run_blosc},
        {H5Z_CLASS_T_VERS, RC_FILTER_LZ4, 1, 1, "lz4", NULL, NULL, run_lz4},
        {H5Z_CLASS_T_VERS, RC_FILTER_BITSHUFFLE, 1, 1, "bitshuffle", NULL, NULL, run_bitshuffle},
        {H5Z_CLASS_T_VERS, RC_FILTER_ZSTD, 1, 1, "zstd", NULL, NULL, run_zstd},
        {H5Z_CLASS_T_VERS, RC_FILTER_BLOSC2, 1, 1, "blosc2", NULL, NULL, run_blosc2},
    };
    /* What can be read must not hang on the plugins that happen to be installed. */
    bool ok = H5PLset_loading_state(0) >= 0;
    for (size_t i = 0; ok && i < sizeof plugins / sizeof *plugins; i++)
        ok = !rc_filter_exists(plugins[i].id) || H5Zregister(&plugins[i]) >= 0;
    return ok;
}

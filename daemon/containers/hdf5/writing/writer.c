#include "daemon/containers/hdf5/writing/writer.h"

#include "daemon/containers/hdf5/library.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct rc_writer {
    const char *path;
    hid_t file;
};

static bool fail_writing(const char *path, rc_error *error) {
    return rc_fail(error, RC_ERROR_RESOURCE, "cannot write %s: %s", path, rc_hdf5_why().text);
}

bool rc_writer_open(const char *path, rc_writer **opened, rc_error *error) {
    rc_writer *writer = malloc(sizeof *writer);
    if (!writer)
        return rc_fail_memory(error);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    *writer = (rc_writer){path, H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT)};
    if (writer->file < 0) {
        free(writer);
        return fail_writing(path, error);
    }
    *opened = writer;
    return true;
}

bool rc_writer_add(rc_writer *writer, const char *group, const char *name, rc_dtype dtype, int rank,
                   const int64_t *shape, const void *values, rc_error *error) {
    hid_t type = dtype == RC_INT64     ? H5T_NATIVE_INT64
                 : dtype == RC_FLOAT32 ? H5T_NATIVE_FLOAT
                                       : H5T_NATIVE_DOUBLE;
    hsize_t extent[H5S_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        extent[axis] = (hsize_t)shape[axis];
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", group, name);
    hid_t links = H5Pcreate(H5P_LINK_CREATE), space = H5Screate_simple(rank, extent, NULL);
    H5Pset_create_intermediate_group(links, 1);
    hid_t dataset = H5Dcreate2(writer->file, path, type, space, links, H5P_DEFAULT, H5P_DEFAULT);
    bool ok =
        (dataset >= 0 && H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0) ||
        fail_writing(writer->path, error);
    rc_hdf5_close(dataset, space, links);
    return ok;
}

bool rc_writer_close(rc_writer *writer, rc_error *error) {
    bool ok = H5Fclose(writer->file) >= 0 || fail_writing(writer->path, error);
    free(writer);
    return ok;
}

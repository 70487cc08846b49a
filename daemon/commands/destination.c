#include "daemon/commands/destination.h"

#include "daemon/base/text.h"
#include "daemon/containers/hdf5/diagnosis.h"

#include <sys/stat.h>

bool rc_destination_check(const char *path, const char *spec_path,
                          bool (*is_result)(const char *path), rc_error *error) {
    struct stat file;
    bool is_folder = !*rc_last_part(path);
    if (!is_folder && lstat(path, &file) != 0)
        return true;
    /* The result is renamed into place, which would replace a link and not what it leads to. */
    const char *what = is_folder                          ? "a folder"
                       : S_ISLNK(file.st_mode)            ? "a symbolic link"
                       : !S_ISREG(file.st_mode)           ? "not a file"
                       : rc_is_same_file(spec_path, path) ? "the spec"
                       : rc_file_is_hdf5(path)            ? "HDF5 data"
                       : is_result && !is_result(path) ? "there already, and is no earlier result"
                                                       : NULL;
    return !what || rc_fail(error, RC_ERROR_USAGE, "%s is %s; give -o another name", path, what);
}

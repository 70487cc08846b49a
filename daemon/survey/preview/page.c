#include "daemon/survey/preview/page.h"

#include "daemon/base/output.h"
#include "daemon/dataset/diagnosis.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static const char data_mark[] = "{{data}}";

/* As a statistics file does. */
static bool starts_as_json(const char *path) {
    char first = '\0';
    FILE *file = fopen(path, "re");
    bool found = file && fscanf(file, " %c", &first) == 1 && first == '{';
    if (file)
        fclose(file);
    return found;
}

bool rc_page_check_path(const char *path, const char *spec_path, rc_error *error) {
    struct stat file;
    if (stat(path, &file) != 0)
        return true;
    const char *ending = strrchr(path, '.');
    bool is_page = ending && (strcasecmp(ending, ".html") == 0 || strcasecmp(ending, ".htm") == 0);
    const char *what = rc_is_same_file(spec_path, path)   ? "the spec"
                       : !S_ISREG(file.st_mode)           ? "not a file"
                       : rc_file_is_hdf5(path)            ? "HDF5 data"
                       : !is_page || starts_as_json(path) ? "there already, and is no page"
                                                          : NULL;
    return !what || rc_fail(error, RC_ERROR_USAGE, "%s is %s; give -o another name", path, what);
}

/* JSON has `<` only inside strings. Without it, no name can end the element that holds them. */
static int write_json(const char *text, size_t size, void *out) {
    for (const char *end = text + size; text < end;) {
        const char *bracket = memchr(text, '<', (size_t)(end - text));
        fwrite(text, 1, (size_t)((bracket ? bracket : end) - text), out);
        if (bracket)
            fputs("\\u003c", out);
        text = bracket ? bracket + 1 : end;
    }
    return 0;
}

bool rc_page_write(const char *path, const json_t *data, rc_error *error) {
    const char *mark = strstr(rc_page_text, data_mark);
    char *page = NULL;
    size_t size;
    FILE *out = open_memstream(&page, &size);
    if (!out)
        return rc_fail_memory(error);
    fwrite(rc_page_text, 1, (size_t)(mark - rc_page_text), out);
    bool ok = json_dump_callback(data, write_json, out, JSON_COMPACT | JSON_ENSURE_ASCII) == 0;
    fputs(mark + strlen(data_mark), out);
    ok &= !ferror(out);
    ok = (fclose(out) == 0 && ok) || rc_fail_memory(error);
    ok = ok && rc_make_parents(path, error) && rc_output_write(path, page, size, true, error);
    free(page);
    return ok;
}

#include "daemon/survey/preview/page.h"

#include "daemon/base/atomic_file.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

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

bool rc_file_is_page(const char *path) {
    return rc_has_ending(path, (const char *const[]){".html", ".htm", NULL}) &&
           !starts_as_json(path);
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

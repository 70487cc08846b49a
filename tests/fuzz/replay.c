/* Runs a target on each file in a folder. One named good-* must be accepted, and bad-* refused.
 * Names without a hyphen are subfolders. */
#include "tests/fuzz/fuzz.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void replay(const char *name) {
    struct stat status;
    FILE *file = fopen(name, "re");
    HOLD(file && fstat(fileno(file), &status) == 0);
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size);
    HOLD(data && fread(data, 1, size, file) == size);
    fclose(file);
    fprintf(stderr, "%s\n", name);
    bool accepted = fuzz_one(data, size);
    free(data);
    HOLD(strncmp(name, accepted ? "good-" : "bad-", 4) == 0);
}

int main(int count, char **arguments) {
    HOLD(count == 2 && chdir(arguments[1]) == 0);
    DIR *folder = opendir(".");
    HOLD(folder);
    int replayed = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && strchr(entry->d_name, '-'))
            replay(entry->d_name), replayed++;
    closedir(folder);
    HOLD(replayed > 0);
    return 0;
}

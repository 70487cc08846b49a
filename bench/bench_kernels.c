#include "bench/benches.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    void (*run)(rig *bench);
    const char *help;
} modes[] = {
    {"gather", bench_gather, "the gather on typical bursts (the default)"},
    {"images", bench_images, "the image kernel on typical bursts"},
};

int main(int argc, char **argv) {
    const char *wanted = argc > 1 ? argv[1] : modes[0].name;
    for (size_t i = 0; i < COUNT(modes) && argc <= 2; i++) {
        if (strcmp(wanted, modes[i].name) != 0)
            continue;
        rig bench;
        rig_open(&bench);
        printf("%s\n\n", bench.gpu->name);
        modes[i].run(&bench);
        rig_close(&bench);
        return 0;
    }
    fprintf(stderr, "usage: bench_kernels [MODE]\n\nTimes the CUDA kernels on GPU 0.\n\n");
    for (size_t i = 0; i < COUNT(modes); i++)
        fprintf(stderr, "  %-8s%s\n", modes[i].name, modes[i].help);
    return strcmp(wanted, "--help") == 0 ? 0 : 2;
}

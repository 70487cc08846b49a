/* A trainer that is cheap to start by the hundred, and checks every byte; see readers.py.
 *
 * It opens its loaders, borrows the batches that it is to hold, and prints "ready". A byte on stdin
 * sets it reading. When it has read enough, or stdin ends, it prints the number of batches read. */
#include <robocached.h>

#include <dlfcn.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH_SIZE = 8, SLOTS = 4, MOST_EPISODES = 64, MOST_ROWS = 1000 };

/* The arguments after the endpoint and the spec's text. */
enum { DEVICE, TRANSPORT, SEED, LOADERS, HOLD, BATCHES, PAUSE_MS, SETTINGS };

typedef struct reader {
    rc_loader *loader;
    rc_batch *held[SLOTS];
    int64_t held_samples[SLOTS][BATCH_SIZE];
    uint8_t seen[MOST_EPISODES * MOST_ROWS / 8]; /* in this epoch */
    int64_t seen_count;
} reader;

#ifdef __SANITIZE_ADDRESS__
/* ZeroMQ can lose the first frame of a message that is half received when its socket is closed. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:libzmq";
}
#endif

static void require(bool condition, const char *fault) {
    if (!condition) {
        fprintf(stderr, "%s\n", fault);
        exit(1);
    }
}

static void *cuda_function(const char *name) {
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    require(function, name);
    return function;
}

static void download(void *to, const DLTensor *from, size_t bytes) {
    static int (*copy)(void *to, const void *from, size_t bytes);
    if (!copy) {
        int (*retain)(void **context, int device) = cuda_function("cuDevicePrimaryCtxRetain");
        int (*enter)(void *context) = cuda_function("cuCtxSetCurrent");
        void *context = NULL;
        require(retain(&context, from->device.device_id) == 0 && enter(context) == 0, "no context");
        copy = cuda_function("cuMemcpyDtoH_v2");
    }
    require(copy(to, from->data, bytes) == 0, "cannot read the GPU's memory");
}

static size_t count_values(const DLTensor *tensor) {
    size_t count = 1;
    for (int axis = 0; axis < tensor->ndim; axis++)
        count *= (size_t)tensor->shape[axis];
    return count;
}

static void *fetch(const rc_batch *batch, const char *name) {
    const DLTensor *tensor = rc_batch_tensor(batch, name);
    size_t bytes = count_values(tensor) * tensor->dtype.bits / 8;
    void *copy = malloc(bytes);
    require(copy, "out of memory");
    if (tensor->device.device_type == kDLCPU)
        memcpy(copy, tensor->data, bytes);
    else
        download(copy, tensor, bytes);
    return copy;
}

/* A sample is MOST_ROWS * episode + row, which is also the stamp of its row. */
static void identify(const rc_batch *batch, int64_t samples[BATCH_SIZE]) {
    int64_t *episodes = fetch(batch, "episode_index"), *rows = fetch(batch, "frame_index");
    for (int i = 0; i < rc_batch_size(batch); i++) {
        require((uint64_t)episodes[i] < MOST_EPISODES && (uint64_t)rows[i] < MOST_ROWS,
                "an index is wrong");
        samples[i] = MOST_ROWS * episodes[i] + rows[i];
    }
    free(episodes);
    free(rows);
}

static void check_numbers(const reader *r, const rc_batch *batch, const int64_t *samples) {
    float *x = fetch(batch, "x");
    uint8_t *is_pad = fetch(batch, "x_is_pad");
    int64_t columns = rc_batch_tensor(batch, "x")->shape[2];
    for (int i = 0; i < 2 * rc_batch_size(batch); i++) {
        int64_t row = samples[i / 2] + i % 2;
        size_t episode = (size_t)(samples[i / 2] / MOST_ROWS);
        bool past_end = row % MOST_ROWS == rc_episode_at(r->loader, episode)->length;
        require(is_pad[i] == past_end, "a mask is wrong");
        for (int64_t column = 0; column < columns; column++)
            require(x[i * columns + column] == (float)(row - past_end) + (float)column / 64,
                    "a number is wrong");
    }
    free(x);
    free(is_pad);
}

static void check_pixels(const rc_batch *batch, const int64_t *samples) {
    uint8_t *pixels = fetch(batch, "cam");
    size_t frame = count_values(rc_batch_tensor(batch, "cam")) / (size_t)rc_batch_size(batch);
    for (int i = 0; i < rc_batch_size(batch); i++)
        for (size_t at = 0; at < frame; at++)
            require(pixels[i * frame + at] == (uint8_t)(samples[i] >> 8 * (at % 2)),
                    "a pixel is wrong");
    free(pixels);
}

static void check(const reader *r, const rc_batch *batch, int64_t samples[BATCH_SIZE]) {
    identify(batch, samples);
    check_numbers(r, batch, samples);
    if (rc_batch_tensor(batch, "cam"))
        check_pixels(batch, samples);
}

/* A stale slot agrees with its own indexes, but repeats its samples. */
static rc_batch *borrow(reader *r, int64_t samples[BATCH_SIZE]) {
    rc_batch *batch;
    rc_error error;
    rc_status status;
    while ((status = rc_next(r->loader, RC_FOREVER, &batch, &error)) == RC_END_OF_EPOCH) {
        require(r->seen_count == rc_num_samples(r->loader), "a sample was skipped");
        memset(r->seen, 0, sizeof r->seen);
        r->seen_count = 0;
    }
    require(status == RC_OK, error.message);
    check(r, batch, samples);
    for (int i = 0; i < rc_batch_size(batch); i++, r->seen_count++) {
        require(!(r->seen[samples[i] / 8] >> samples[i] % 8 & 1), "a sample came twice");
        r->seen[samples[i] / 8] |= 1 << samples[i] % 8;
    }
    return batch;
}

static void read_one(reader *r) {
    int64_t samples[BATCH_SIZE] = {0};
    rc_error error;
    require(rc_release(borrow(r, samples), NULL, &error) == RC_OK, error.message);
}

static void check_held(const reader *r) {
    for (int i = 0; i < SLOTS && r->held[i]; i++) {
        int64_t samples[BATCH_SIZE] = {0};
        check(r, r->held[i], samples);
        require(memcmp(samples, r->held_samples[i], sizeof samples) == 0, "a held batch changed");
    }
}

int main(int argc, char **argv) {
    require(argc == 3 + SETTINGS, "wrong arguments");
    int32_t settings[SETTINGS];
    for (int i = 0; i < SETTINGS; i++)
        settings[i] = (int32_t)strtol(argv[3 + i], NULL, 10);
    rc_options options = RC_OPTIONS_INIT;
    options.endpoint = argv[1];
    options.spec_text = argv[2];
    options.batch_size = BATCH_SIZE;
    options.slots = SLOTS;
    options.world = 1;
    options.device = settings[DEVICE];
    options.transport = (rc_transport)settings[TRANSPORT];
    reader *readers = calloc((size_t)settings[LOADERS], sizeof *readers);
    require(readers && settings[HOLD] <= SLOTS, "wrong arguments");
    reader *end = readers + settings[LOADERS];
    for (reader *r = readers; r < end; r++) {
        rc_error error;
        options.seed = settings[SEED] + (r - readers);
        require(rc_open(&options, &r->loader, &error) == RC_OK, error.message);
        for (int i = 0; i < settings[HOLD]; i++)
            r->held[i] = borrow(r, r->held_samples[i]);
    }
    puts("ready");
    fflush(stdout);

    char go;
    int64_t batches = 0;
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    for (bool reading = read(STDIN_FILENO, &go, 1) == 1; reading;) {
        for (reader *r = readers; r < end; r++)
            read_one(r);
        reading = ++batches != settings[BATCHES] && poll(&input, 1, settings[PAUSE_MS]) <= 0;
    }
    for (reader *r = readers; r < end; r++) {
        check_held(r);
        rc_close(r->loader);
    }
    free(readers);
    printf("%lld\n", (long long)batches);
    return 0;
}

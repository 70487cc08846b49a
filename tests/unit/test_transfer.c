#include "daemon/engine/rows/transfer.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { ROW_BYTES = 1000, ROWS = 3000, BYTES = 9000001, MOST_READS = BYTES / ROW_BYTES };

static rc_engine engine;
static rc_meter meter;
static atomic_bool cancelled;
static rc_queue *queue;
static uint8_t rows[ROWS][ROW_BYTES];
static rc_stream stream;
static rc_read reads[MOST_READS];
static char staged[BYTES], uploaded[BYTES], wanted[BYTES];

static void set_up(void) {
    cr_assert(
        rc_engine_open(&(rc_engine_options){.gpu = RC_DEVICE_CPU, .threads = 5}, &engine, NULL));
    cr_assert(engine.device.backend->ops->queue_open(engine.device.backend, &queue, NULL));
    engine.meter = &meter;
    engine.cancelled = &cancelled;
    for (int i = 0; i < ROWS * ROW_BYTES; i++)
        rows[i / ROW_BYTES][i % ROW_BYTES] = (uint8_t)(i % 251);
    rc_row_type row = {RC_UINT8, 1, {ROW_BYTES}, ROW_BYTES};
    stream.view = (rc_view){
        .array = {.row = row, .rows = ROWS, .read_bytes = 4 << 20, .values = rows}, .row = row};
}

static void tear_down(void) {
    engine.device.backend->ops->queue_close(queue);
    rc_engine_close(&engine);
}

TestSuite(transfer, .init = set_up, .fini = tear_down);

/* Reads of up to `longest` rows, with gaps of up to `widest` bytes that the host has written. */
static rc_transfer scatter(unsigned seed, int longest, int widest) {
    memset(wanted, 0xfd, BYTES);
    memset(staged, 0xfd, BYTES);
    memset(uploaded, 0xfe, BYTES);
    for (size_t at = 0, count = 0;; count++) {
        rc_rows some = {.count = 1 + rand_r(&seed) % longest};
        some.first = rand_r(&seed) % (ROWS - some.count + 1);
        at += (size_t)(rand_r(&seed) % (widest + 1));
        reads[count] = (rc_read){&stream, some, NULL, count % 3 ? NULL : (const char *)rows};
        size_t bytes = rc_read_bytes(&reads[count]);
        if (at + bytes > BYTES)
            return (rc_transfer){reads, count, queue, staged, uploaded, BYTES};
        reads[count].out = staged + at;
        memcpy(wanted + at, rows[some.first], bytes);
        at += bytes;
    }
}

Test(transfer, no_piece_is_uploaded_before_its_reads_or_left_out) {
    const int shapes[][2] = {{2, 16}, {300, 0}, {ROWS, 100}, {50, BYTES / 2}, {1, 9 * BYTES}};
    for (unsigned i = 0; i < 2 * sizeof shapes / sizeof *shapes; i++) {
        rc_transfer job = scatter(i, shapes[i / 2][0], shapes[i / 2][1]);
        cr_assert(rc_transfer_run(&engine, &job, &(bool){i % 2}, NULL));
        cr_assert(memcmp(uploaded, wanted, BYTES) == 0, "case %u", i);
        cr_assert_eq(rc_meter_read(&meter).counts[RC_COUNT_UPLOADED_BYTES], (i + 1ull) * BYTES);
    }
}

Test(transfer, a_cancelled_one_reads_nothing) {
    rc_transfer job = scatter(1, 10, 0);
    rc_error error;
    cancelled = true;
    cr_assert_not(rc_transfer_run(&engine, &job, &(bool){true}, &error));
    cr_assert_eq(error.status, RC_INTERRUPTED);
    cr_assert_eq(staged[0], (char)0xfd);
}

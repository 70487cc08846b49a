/* The codec against the golden messages. */
#include "proto/wire.h"
#include "tests/golden/wire/v1/added_in_0_2.h"
#include "tests/golden/wire/v1/frames.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static rc_wire_anchor anchors[] = {{2, 300}};
static rc_wire_loan loans[] = {{1, 5}, {0, 6}};
static rc_wire_tensor tensors[] = {{"x", 256, RC_FLOAT32, 2, {16, 7}}};
static rc_wire_episode episodes[] = {{1, 50, 48, "/a", "d", ""}};
static const char *warnings[] = {"w"};
static rc_wire_fingerprint inputs[] = {{"/a", 0xc0de}};

static const struct golden {
    rc_message message;
    const char *hex;
    size_t older_size; /* at which it may be cut, if it has added fields */
} goldens[] = {
    {{RC_MESSAGE_OPEN, .open = {64,
                                1,
                                4,
                                1,
                                0,
                                RC_DELIVER_GPU_SLOTS,
                                8,
                                0x1122334455667789,
                                {0xaa, [15] = 0xbb},
                                "s",
                                "/d",
                                {"{}", 2},
                                .release = NULL}},
     golden_open,
     0},
    {{RC_MESSAGE_SEEK, .seek = {3, UINT64_MAX, 2, 640}}, golden_seek, 0},
    {{RC_MESSAGE_GET, .get = {4, 1, anchors}}, golden_get, 0},
    {{RC_MESSAGE_CREDIT, .credit = {2, loans, 1000}}, golden_credit, 0},
    {{.type = RC_MESSAGE_CLOSE}, golden_close, 0},
    {{RC_MESSAGE_MEASURE, .measure = {5}}, golden_measure, 0},
    {{RC_MESSAGE_OPENED, .opened = {48, 0xfeed, 4, 1024, 4096, 1, 1, 1, 1, tensors, episodes,
                                    warnings, inputs, 1, .release = NULL}},
     golden_opened,
     0},
    {{RC_MESSAGE_BATCH, .batch = {3, {1, 5}, 64, 2, 640}}, golden_batch, 0},
    {{RC_MESSAGE_ALIVE, .alive = {7, 9, "a.h5"}}, golden_alive, 0},
    {{RC_MESSAGE_ERROR, .error = {3, RC_ERROR_DATA, "no"}}, golden_error, 0},
    {{RC_MESSAGE_STATS, .stats = {5, "{}"}}, golden_stats, 0},
    {{.type = RC_MESSAGE_STATUS}, golden_status, 0},
    {{RC_MESSAGE_REPORT, .report = {"{}"}}, golden_report, 0},
    {{RC_MESSAGE_OPEN, .open = {.batch_size = 1,
                                .spec_name = "s",
                                .base_dir = "/d",
                                .release = "0.2",
                                .augment = RC_AUGMENT_OFF,
                                .stats = {"{}", 2},
                                .home = "/h",
                                .view = {0xa1, 0xb2},
                                .listing = {"12345678", 8}}},
     golden_open_0_2,
     68},
    {{RC_MESSAGE_OPENED, .opened = {.samples = 48,
                                    .release = "0.2",
                                    .weights = 0xbeef,
                                    .listing = {"12345678", 8},
                                    .path_count = 1,
                                    .paths = inputs}},
     golden_opened_0_2,
     61},
};

enum { GOLDENS = sizeof goldens / sizeof *goldens, ROOM = 256 };

static size_t from_hex(const char *hex, uint8_t *out) {
    size_t size = 0;
    for (; *(hex += strspn(hex, " ")); hex += 2)
        out[size++] = (uint8_t)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return size;
}

/* From a block of the exact size, so that a sanitizer sees any read past it. */
static bool decodes(const uint8_t *bytes, size_t size, uint8_t *encoded_again, rc_error *error) {
    void *exact = malloc(size + !size);
    cr_assert(exact);
    memcpy(exact, bytes, size);
    rc_message message;
    bool ok = rc_message_decode(exact, size, &message, error);
    if (ok) {
        cr_assert_leq(rc_message_encode(&message, NULL), size);
        rc_message_encode(&message, encoded_again);
        rc_message_release(&message);
    }
    free(exact);
    return ok;
}

Test(wire, every_message_is_its_golden_frame_both_ways) {
    for (int i = 0; i < GOLDENS; i++) {
        uint8_t wanted[ROOM], encoded[ROOM] = {0}, again[ROOM] = {0};
        size_t size = from_hex(goldens[i].hex, wanted);
        cr_assert_eq(rc_message_encode(&goldens[i].message, encoded), size, "message %d", i);
        cr_assert_arr_eq(encoded, wanted, size, "message %d", i);
        cr_assert(decodes(wanted, size, again, NULL));
        cr_assert_arr_eq(again, wanted, size, "message %d", i);
    }
}

Test(wire, a_cut_frame_is_refused_and_added_fields_are_ignored) {
    for (int i = 0; i < GOLDENS; i++) {
        uint8_t frame[ROOM] = {0};
        size_t size = from_hex(goldens[i].hex, frame);
        for (size_t cut = 0; cut < size; cut++) {
            rc_error error = {0};
            /* Until the mark is whole, it is a message of 0.1 with unknown bytes at its end. */
            if (goldens[i].older_size && cut - goldens[i].older_size < 4) {
                cr_assert(decodes(frame, cut, NULL, NULL), "message %d at %zu", i, cut);
                continue;
            }
            cr_assert_not(decodes(frame, cut, NULL, &error), "message %d at %zu", i, cut);
            cr_assert_eq(error.status, RC_ERROR_PROTOCOL);
        }
        cr_assert(decodes(frame, size + 9, NULL, NULL));
    }
}

Test(wire, a_damaged_frame_is_refused_or_means_what_it_says) {
    int refused = 0;
    for (int i = 0; i < GOLDENS; i++) {
        uint8_t frame[ROOM], again[ROOM];
        size_t size = from_hex(goldens[i].hex, frame);
        for (size_t bit = 0; bit < 8 * size; bit++) {
            frame[bit / 8] ^= 1 << bit % 8;
            memcpy(again, frame, size);
            refused += !decodes(frame, size, again, NULL);
            cr_assert_arr_eq(again, frame, size, "message %d, bit %zu", i, bit);
            frame[bit / 8] ^= 1 << bit % 8;
        }
    }
    cr_assert_geq(refused, GOLDENS * 48, "signature and version alone have that many bits");
}

#include "kernels/image/baseline.h"

#include <string.h>

enum { DC, AC };
enum { SIXTEEN_ZEROS = 0xF0, LARGEST_DC_BITS = 11, LARGEST_AC_BITS = 10 };

/* What the segments before the scan have said. */
typedef struct reading {
    rc_baseline *header;
    const uint8_t *frame; /* the frame header's payload */
    unsigned quantisers;  /* a bit for each table */
} reading;

static bool describe_symbol(int kind, int length, uint8_t value, rc_symbol *symbol) {
    int zeros = value >> 4, bits = value & 15;
    *symbol = (rc_symbol){(uint8_t)(length + bits),
                          kind == AC && value == 0 ? RC_END_OF_BLOCK : (uint8_t)(zeros + 1)};
    if (kind == DC)
        return value <= LARGEST_DC_BITS;
    return bits ? bits <= LARGEST_AC_BITS : value == 0 || value == SIXTEEN_ZEROS;
}

static bool build_table(int kind, const uint8_t *counts, const uint8_t *values,
                        rc_code_table *table) {
    *table = (rc_code_table){.defined = true};
    int32_t code = 0, index = 0;
    for (int length = 1; length <= RC_LONGEST_CODE; length++, code *= 2) {
        if (code + counts[length - 1] >= 1 << length) /* no code is all ones */
            return false;
        for (int i = 0; i < counts[length - 1]; i++, code++, index++) {
            if (!describe_symbol(kind, length, values[index], &table->all[index]))
                return false;
            int spare = RC_QUICK_BITS - length;
            for (int32_t rest = 0; spare >= 0 && rest < 1 << spare; rest++)
                table->quick[code << spare | rest] = table->all[index];
        }
        table->limits[length] = code;
        table->counts[length] = index;
    }
    return true;
}

static bool read_codes(reading *self, const uint8_t *at, size_t left) {
    while (left > RC_LONGEST_CODE) {
        int kind = at[0] >> 4, number = at[0] & 15;
        size_t symbols = 0;
        for (int length = 1; length <= RC_LONGEST_CODE; length++)
            symbols += at[length];
        size_t size = 1 + RC_LONGEST_CODE + symbols;
        if (kind > AC || number > 1 || symbols > 256 || size > left ||
            !build_table(kind, at + 1, at + 1 + RC_LONGEST_CODE,
                         &self->header->tables[kind][number]))
            return false;
        at += size;
        left -= size;
    }
    return left == 0;
}

/* nvJPEG's hardware accepts tables of 16 bits too, and gives wrong pixels for them. */
static bool read_quantisers(reading *self, const uint8_t *at, size_t left) {
    enum { SIZE = 1 + RC_COEFFICIENTS };
    for (; left >= SIZE && at[0] < 4; at += SIZE, left -= SIZE)
        self->quantisers |= 1u << at[0];
    return left == 0;
}

static bool read_segment(reading *self, const rc_walk *segment) {
    const uint8_t *payload = segment->payload;
    size_t size = segment->payload_size;
    switch (segment->marker) {
    case RC_MARKER_SOF0:
        self->frame = payload;
        return size >= 6 && size == 6 + 3 * (size_t)payload[5];
    case RC_MARKER_DHT:
        return read_codes(self, payload, size);
    case RC_MARKER_DQT:
        return read_quantisers(self, payload, size);
    case RC_MARKER_DRI:
        self->header->restart_units = size == 2 ? rc_two_bytes(payload) : 0;
        return size == 2;
    default:
        return segment->marker != RC_MARKER_EOI;
    }
}

/* A channel's three bytes in the frame header, and its two in the scan's. */
static bool add_channel(reading *self, const uint8_t *in_frame, const uint8_t *in_scan,
                        int most_sampling) {
    rc_baseline *header = self->header;
    int across = in_frame[1] >> 4, down = in_frame[1] & 15;
    int dc = in_scan[1] >> 4, ac = in_scan[1] & 15;
    if (in_frame[0] != in_scan[0] || across < 1 || across > most_sampling || down < 1 ||
        down > most_sampling || in_frame[2] > 3 || !(self->quantisers >> in_frame[2] & 1) ||
        dc > 1 || ac > 1 || !header->tables[DC][dc].defined || !header->tables[AC][ac].defined)
        return false;
    for (int i = 0; i < across * down; i++, header->block_count++) {
        header->blocks[header->block_count].dc = &header->tables[DC][dc];
        header->blocks[header->block_count].ac = &header->tables[AC][ac];
    }
    return true;
}

static bool read_scan_header(reading *self, const uint8_t *scan, size_t size) {
    static const uint8_t all_coefficients[] = {0, RC_COEFFICIENTS - 1, 0};
    const uint8_t *frame = self->frame;
    size_t channels = frame ? frame[5] : 0;
    if ((channels != 1 && channels != 3) || size != 4 + 2 * channels || scan[0] != channels ||
        memcmp(scan + 1 + 2 * channels, all_coefficients, sizeof all_coefficients) != 0)
        return false;
    for (size_t c = 0; c < channels; c++)
        if (!add_channel(self, frame + 6 + 3 * c, scan + 1 + 2 * c, c == 0 && channels > 1 ? 2 : 1))
            return false;
    int32_t unit_width = 8 * (frame[7] >> 4), unit_height = 8 * (frame[7] & 15);
    self->header->units = (rc_two_bytes(frame + 1) + unit_height - 1) / unit_height *
                          ((rc_two_bytes(frame + 3) + unit_width - 1) / unit_width);
    return true;
}

bool rc_baseline_read(rc_walk *segments, rc_baseline *header) {
    *header = (rc_baseline){0};
    reading self = {.header = header};
    while (rc_walk_on(segments, NULL)) {
        if (segments->marker == RC_MARKER_SOS)
            return read_scan_header(&self, segments->payload, segments->payload_size);
        if (!read_segment(&self, segments))
            return false;
    }
    return false;
}

#include "kernels/image/scan.h"

#include "kernels/image/baseline.h"

/* The scan's bits, without the zero that follows each 0xFF. Zeros are made up from a marker on. */
typedef struct bit_reader {
    const uint8_t *at, *end;
    uint64_t held; /* from the top */
    int count;
    int64_t made_up;
} bit_reader;

static inline uint8_t next_byte(bit_reader *bits) {
    if (bits->at < bits->end && bits->at[0] != RC_MARKER_PREFIX)
        return *bits->at++;
    if (bits->end - bits->at >= 2 && bits->at[1] == 0) {
        bits->at += 2;
        return RC_MARKER_PREFIX;
    }
    bits->made_up += 8;
    return 0;
}

/* Leaves at least 32 bits, which is more than any symbol has. */
static inline void refill(bit_reader *bits) {
    if (bits->count >= 32)
        return;
    uint32_t word = UINT32_MAX;
    if (bits->end - bits->at >= 4)
        word = (uint32_t)rc_two_bytes(bits->at) << 16 | (uint32_t)rc_two_bytes(bits->at + 2);
    bool has_prefix = (~word - 0x01010101) & word & 0x80808080;
    if (has_prefix)
        for (int i = 0; i < 4; i++)
            word = word << 8 | next_byte(bits);
    else
        bits->at += 4;
    bits->held |= (uint64_t)word << (32 - bits->count);
    bits->count += 32;
}

static inline void drop(bit_reader *bits, int count) {
    bits->held <<= count;
    bits->count -= count;
}

static rc_symbol long_symbol(const rc_code_table *table, uint64_t held) {
    for (int length = RC_QUICK_BITS + 1; length <= RC_LONGEST_CODE; length++) {
        int32_t past_end = (int32_t)(held >> (64 - length)) - table->limits[length];
        if (past_end < 0)
            return table->all[table->counts[length] + past_end];
    }
    /* Too many steps for a block, but not its end. */
    return (rc_symbol){0, RC_COEFFICIENTS + 1};
}

/* Returns its steps. */
static inline int pass_symbol(bit_reader *bits, const rc_code_table *table) {
    refill(bits);
    rc_symbol symbol = table->quick[bits->held >> (64 - RC_QUICK_BITS)];
    if (symbol.bits == 0)
        symbol = long_symbol(table, bits->held);
    drop(bits, symbol.bits);
    return symbol.steps;
}

/* Each returns what is wrong, or NULL. */
static const char *pass_units(bit_reader *reader, const rc_baseline *header, int32_t count) {
    bit_reader bits = *reader; /* so that it stays in registers */
    bool sound = true;
    for (int32_t unit = 0; sound && unit < count && bits.made_up <= bits.count; unit++) {
        for (int32_t block = 0; block < header->block_count; block++) {
            const rc_code_table *ac = header->blocks[block].ac;
            int passed = pass_symbol(&bits, header->blocks[block].dc);
            while (passed < RC_COEFFICIENTS)
                passed += pass_symbol(&bits, ac);
            sound &= passed == RC_COEFFICIENTS || passed > RC_END_OF_BLOCK;
        }
    }
    *reader = bits;
    if (bits.made_up > bits.count)
        return "ends before its picture does";
    return sound ? NULL : "holds a code that makes no sense";
}

/* Some cameras pad with whole bytes, which not every decoder takes. */
static const char *pass_padding(bit_reader *bits, bool *plain) {
    drop(bits, bits->count % 8);
    for (refill(bits); bits->count > bits->made_up; drop(bits, 8), refill(bits)) {
        uint8_t byte = (uint8_t)(bits->held >> 56);
        if (byte != 0 && byte != UINT8_MAX)
            return "goes on after its picture has ended";
        *plain = false;
    }
    return NULL;
}

/* Returns the marker at which the bits have ended, or -1, and starts them anew after it. */
static int pass_marker(bit_reader *bits) {
    const uint8_t *at = bits->at;
    while (at < bits->end && *at == RC_MARKER_PREFIX)
        at++;
    if (at == bits->end)
        return -1;
    *bits = (bit_reader){.at = at + 1, .end = bits->end};
    return *at;
}

static const char *pass_scan(bit_reader bits, const rc_baseline *header, bool *plain) {
    int32_t run = header->restart_units ? header->restart_units : header->units;
    for (int32_t left = header->units, restarts = 0; left > 0; left -= run, restarts++) {
        const char *fault = pass_units(&bits, header, left < run ? left : run);
        if (fault || (fault = pass_padding(&bits, plain)))
            return fault;
        int marker = pass_marker(&bits);
        if (left <= run)
            *plain &= marker == RC_MARKER_EOI;
        else if (marker != RC_MARKER_RST0 + restarts % 8)
            return "lacks a restart marker";
    }
    return NULL;
}

bool rc_scan_check(const void *bytes, size_t size, bool *plain, rc_error *error) {
    rc_walk segments;
    rc_baseline header;
    if (!rc_walk_start(&segments, bytes, size, error))
        return false;
    *plain = rc_baseline_read(&segments, &header);
    if (!*plain)
        return true;
    const char *fault =
        pass_scan((bit_reader){.at = segments.at, .end = segments.end}, &header, plain);
    return !fault || rc_fail(error, RC_ERROR_DATA, "the JPEG is corrupt: its scan %s", fault);
}

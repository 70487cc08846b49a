/* The header of a plain JPEG: baseline, in one scan, with its own Huffman tables, and grey or
 * sampled 4:4:4, 4:2:2, 4:4:0 or 4:2:0. Private to this folder. */
#pragma once

#include "kernels/image/markers.h"

enum { RC_QUICK_BITS = 10, RC_LONGEST_CODE = 16, RC_COEFFICIENTS = 64, RC_MOST_BLOCKS = 6 };
enum { RC_END_OF_BLOCK = 0x80 };

/* All that it takes to pass a symbol. */
typedef struct rc_symbol {
    uint8_t bits;  /* of the code and the value after it; 0 where there is no such code */
    uint8_t steps; /* the coefficients that it stands for, or RC_END_OF_BLOCK */
} rc_symbol;

typedef struct rc_code_table {
    rc_symbol quick[1 << RC_QUICK_BITS]; /* by the next bits, for codes that short */
    rc_symbol all[256];                  /* in the order of their codes */
    /* For each length, the first code that is past its last, and the codes up to there. */
    int32_t limits[RC_LONGEST_CODE + 1], counts[RC_LONGEST_CODE + 1];
    bool defined;
} rc_code_table;

typedef struct rc_baseline {
    rc_code_table tables[2][2]; /* DC and AC, by number */
    struct {
        const rc_code_table *dc, *ac;
    } blocks[RC_MOST_BLOCKS]; /* of one unit */
    int32_t block_count;
    int32_t units, restart_units; /* the latter is 0 without restart markers */
} rc_baseline;

/* Walks up to the scan's data. False for any other JPEG, sound or not. */
bool rc_baseline_read(rc_walk *segments, rc_baseline *header);

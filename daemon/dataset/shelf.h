/* What was costly to make from a file, kept under a byte budget: inflated chunks and tables of
 * chunk addresses. The least recently used go first. Any thread may call any function. */
#ifndef RC_DATASET_SHELF_H
#define RC_DATASET_SHELF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rc_shelf rc_shelf;

typedef struct rc_shelf_key {
    uint64_t dataset[2];
    int64_t part;
} rc_shelf_key;

typedef enum rc_shelf_answer {
    RC_SHELF_READY, /* read it, then call rc_shelf_return */
    RC_SHELF_EMPTY, /* fill it, call rc_shelf_filled, and then rc_shelf_return */
    RC_SHELF_BUSY,  /* another thread is filling it, and `wait` was false */
    RC_SHELF_NO_MEMORY
} rc_shelf_answer;

rc_shelf *rc_shelf_open(size_t budget); /* NULL without memory */
void rc_shelf_close(rc_shelf *shelf);
void rc_shelf_clear(rc_shelf *shelf); /* of all that is not on loan */

rc_shelf_answer rc_shelf_borrow(rc_shelf *shelf, rc_shelf_key key, size_t size, bool wait,
                                void **bytes);
void rc_shelf_filled(rc_shelf *shelf, void *bytes);
void rc_shelf_return(rc_shelf *shelf, void *bytes); /* forgets what was never filled */

#endif

/* The matrix product behind linear and attention, on tiles of floats in scratch memory. */
#pragma once

#include "kernels/ops/tasks.h"

/* A tile has room for RC_TILE rows of RC_TILE floats. */
enum { RC_TILE = 96, RC_TILE_FLOATS = RC_TILE * RC_TILE };

/* Up to RC_TILE by RC_TILE elements of an array of the job's type. */
typedef struct rc_block {
    const void *array;
    int64_t first; /* the element where the block starts */
    int64_t row_stride;
    int64_t rows, columns;
    const int64_t *picks; /* if set, its rows are these, counted from `first` */
} rc_block;

/* Both add the zeros that rc_tile_add_product() reads beyond a block's edge. */
void rc_tile_load(const rc_cpu_op *call, rc_block block, float *tile);
void rc_tile_load_transposed(const rc_cpu_op *call, rc_block block, float *tile);

void rc_tile_clear(float *tile, int64_t rows);

/* sums[rows, columns] += left[rows, depth] * right[depth, columns] */
void rc_tile_add_product(const float *left, const float *right, int64_t rows, int64_t depth,
                         int64_t columns, float *sums);

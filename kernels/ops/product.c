#include "kernels/ops/product.h"

/* A patch of sums takes twelve of AVX2's sixteen registers. */
enum { PATCH_ROWS = 6, LANES = 8, PATCH_COLUMNS = 2 * LANES };

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

static void widen_row(const rc_cpu_op *call, const rc_block *block, int64_t row, float *values) {
    int64_t first = block->first + (block->picks ? block->picks[row] : row) * block->row_stride;
    rc_cpu_widen(call, block->array, first, block->columns, values);
}

void rc_tile_clear(float *tile, int64_t rows) {
    memset(tile, 0, (size_t)rc_tiles(rows, PATCH_ROWS) * PATCH_ROWS * RC_TILE * sizeof *tile);
}

void rc_tile_load(const rc_cpu_op *call, rc_block block, float *tile) {
    if (block.rows < RC_TILE || block.columns < RC_TILE)
        rc_tile_clear(tile, block.rows);
    for (int64_t row = 0; row < block.rows; row++)
        widen_row(call, &block, row, tile + row * RC_TILE);
}

void rc_tile_load_transposed(const rc_cpu_op *call, rc_block block, float *tile) {
    if (block.rows < RC_TILE)
        rc_tile_clear(tile, block.columns);
    float values[RC_TILE];
    for (int64_t row = 0; row < block.rows; row++) {
        widen_row(call, &block, row, values);
        for (int64_t column = 0; column < block.columns; column++)
            tile[column * RC_TILE + row] = values[column];
    }
}

RC_VECTORISED static void add_patch(const float *left, const float *right, int64_t depth,
                                    float *sums) {
    lanes patch[PATCH_ROWS][2] = {0};
    for (int64_t k = 0; k < depth; k++) {
        const lanes *factors = (const lanes *)(right + k * RC_TILE);
        for (int64_t row = 0; row < PATCH_ROWS; row++)
            for (int half = 0; half < 2; half++)
                patch[row][half] += left[row * RC_TILE + k] * factors[half];
    }
    for (int64_t row = 0; row < PATCH_ROWS; row++)
        for (int half = 0; half < 2; half++)
            ((lanes *)(sums + row * RC_TILE))[half] += patch[row][half];
}

void rc_tile_add_product(const float *left, const float *right, int64_t rows, int64_t depth,
                         int64_t columns, float *sums) {
    for (int64_t column = 0; column < columns; column += PATCH_COLUMNS)
        for (int64_t row = 0; row < rows; row += PATCH_ROWS)
            add_patch(left + row * RC_TILE, right + column, depth, sums + row * RC_TILE + column);
}

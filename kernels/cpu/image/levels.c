#include "kernels/cpu/image/levels.h"

#include "kernels/convert.h"

/* Inlined for each size of element. */
RC_SHARED void look_up(const rc_image_job *job, const rc_level_row *row, size_t size, size_t y,
                       char *out) {
    const rc_image_recipe *recipe = &job->recipe;
    size_t channels = (size_t)recipe->source.channels, width = (size_t)recipe->columns.length;
    size_t stride = (size_t)row->stride, step = recipe->chw ? size : channels * size;
    for (size_t c = 0; c < channels; c++) {
        const char *table = job->tables + c * RC_LEVELS * size;
        size_t first =
            recipe->chw ? (c * recipe->rows.length + y) * width : y * width * channels + c;
        const uint8_t *level = row->first[c];
#pragma GCC unroll 4
        for (size_t x = 0; x < width; x++)
            memcpy(out + first * size + x * step, table + level[x * stride] * size, size);
    }
}

#ifdef __x86_64__

#include "kernels/cpu/avx2.h"

/* Eight levels. It reads no byte before the first or after the last. */
AVX2_INLINE __m256i load_levels(const uint8_t *first, int stride) {
    if (stride == 1)
        return _mm256_cvtepu8_epi32(_mm_loadu_si64(first));
    int later = 7 * stride - 15; /* where the 16 bytes that end with the last level begin */
    __m256i places = _mm256_setr_epi32(0, stride, 2 * stride, 3 * stride, 4 * stride - later,
                                       5 * stride - later, 6 * stride - later, 15);
    __m256i bytes = _mm256_setr_m128i(_mm_loadu_si128((const void *)first),
                                      _mm_loadu_si128((const void *)(first + later)));
    return _mm256_shuffle_epi8(bytes, _mm256_or_si256(places, _mm256_set1_epi32(~0xff)));
}

/* The last vector overlaps the one before it. Callers pass a constant for `dtype`. */
AVX2_INLINE void compute_planes(const rc_image_recipe *recipe, const rc_level_formula *formula,
                                rc_level_row row, rc_dtype dtype, size_t y, char *out) {
    int64_t width = recipe->columns.length;
    for (int64_t c = 0; c < recipe->source.channels; c++) {
        __m256 slope = _mm256_set1_ps(formula->slope[c]),
               offset = _mm256_set1_ps(formula->offset[c]);
        int64_t first = (c * recipe->rows.length + (int64_t)y) * width;
        const uint8_t *levels = row.first[c];
        for (int64_t next = 0; next < width; next += 8) {
            int64_t x = next + 8 <= width ? next : width - 8;
            __m256 values = _mm256_cvtepi32_ps(load_levels(levels + x * row.stride, row.stride));
            store_floats(out, dtype, first + x,
                         _mm256_add_ps(_mm256_mul_ps(values, slope), offset));
        }
    }
}

/* Returns false, having written nothing, where vectors do not serve. */
static AVX2 bool compute(const rc_image_job *job, const rc_level_row *row, size_t y, char *out) {
    const rc_image_recipe *recipe = &job->recipe;
    const rc_level_formula *formula =
        (const void *)(job->tables + recipe->table_bytes - RC_FORMULA_BYTES);
    if (!formula->is_exact || !recipe->chw || recipe->columns.length < 8 || row->stride == 0)
        return false;
    if (formula->dtype == RC_BFLOAT16)
        compute_planes(recipe, formula, *row, RC_BFLOAT16, y, out);
    else if (formula->dtype == RC_FLOAT16)
        compute_planes(recipe, formula, *row, RC_FLOAT16, y, out);
    else
        compute_planes(recipe, formula, *row, RC_FLOAT32, y, out);
    return true;
}

#endif

void rc_store_levels(const rc_image_job *job, const rc_level_row *row, size_t y, bool avx2,
                     char *out) {
#ifdef __x86_64__
    if (avx2 && compute(job, row, y, out))
        return;
#else
    (void)avx2;
#endif
    if (job->recipe.element_size == 1)
        look_up(job, row, 1, y, out);
    else if (job->recipe.element_size == 2)
        look_up(job, row, 2, y, out);
    else if (job->recipe.element_size == 4)
        look_up(job, row, 4, y, out);
    else
        look_up(job, row, 8, y, out);
}

#include "kernels/cpu/image/levels.h"

#include "kernels/convert.h"

/* Inlined for each size of element. */
RC_SHARED void look_up(const rc_image_job *job, const rc_level_rows *rows, size_t size, char *out) {
    const rc_image_recipe *recipe = &job->recipe;
    size_t channels = (size_t)recipe->source.channels, width = (size_t)recipe->columns.length;
    size_t stride = (size_t)rows->stride, step = recipe->chw ? size : channels * size;
    for (int64_t i = 0; i < rows->count; i++) {
        size_t y = (size_t)(rows->y + i);
        for (size_t c = 0; c < channels; c++) {
            const char *table = job->tables + c * RC_LEVELS * size;
            size_t first =
                recipe->chw ? (c * recipe->rows.length + y) * width : y * width * channels + c;
            const uint8_t *level = rows->first[c] + i * rows->pitch;
#pragma GCC unroll 4
            for (size_t x = 0; x < width; x++)
                memcpy(out + first * size + x * step, table + level[x * stride] * size, size);
        }
    }
}

#ifdef __x86_64__

#include "kernels/cpu/avx2.h"

/* Pixels are taken in spans of four quarters. A vector's half holds one quarter. */
enum { SPAN = 16, QUARTER = 4 };

enum { WRITE_AHEAD_BYTES = 1024 };

typedef struct quarter_pair {
    int low, high;  /* where each quarter's 16 bytes begin in the span */
    __m256i places; /* of the levels among those bytes */
} quarter_pair;

/* No byte after the span's last level is read. */
static int start_of_quarter(int quarter, int stride) {
    int start = quarter * QUARTER * stride, latest = (SPAN - 1) * stride - 15;
    return start < latest ? start : latest;
}

AVX2_INLINE __m128i places_in_quarter(int quarter, int stride) {
    int first = quarter * QUARTER * stride - start_of_quarter(quarter, stride);
    __m128i places = _mm_setr_epi32(first, first + stride, first + 2 * stride, first + 3 * stride);
    return _mm_or_si128(places, _mm_set1_epi32(~0xff));
}

AVX2_INLINE quarter_pair pair_of(int low, int high, int stride) {
    return (quarter_pair){
        start_of_quarter(low, stride), start_of_quarter(high, stride),
        _mm256_setr_m128i(places_in_quarter(low, stride), places_in_quarter(high, stride))};
}

AVX2_INLINE __m256 values_of(const uint8_t *span, quarter_pair pair, __m256 slope, __m256 offset) {
    __m256i bytes = _mm256_setr_m128i(_mm_loadu_si128((const void *)(span + pair.low)),
                                      _mm_loadu_si128((const void *)(span + pair.high)));
    __m256 levels = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, pair.places));
    return _mm256_add_ps(_mm256_mul_ps(levels, slope), offset);
}

/* A row's last span overlaps the one before it. Callers pass a constant for `dtype`. */
AVX2_INLINE void compute_planes(const rc_image_recipe *recipe, const rc_level_formula *formula,
                                const rc_level_rows *rows, rc_dtype dtype, char *out) {
    int64_t width = recipe->columns.length, pitch = rows->pitch, count = rows->count;
    int stride = rows->stride;
    int64_t spans = recipe->source.channels * count * ((width + SPAN - 1) / SPAN);
    int64_t upcoming_step = rows->upcoming ? (int64_t)rc_frame_bytes(recipe->source) / spans : 0;
    const uint8_t *upcoming = rows->upcoming ? rows->upcoming : rows->first[0];
    /* Packing two vectors into one interleaves their halves. */
    bool packs = dtype == RC_BFLOAT16;
    quarter_pair early = pair_of(0, packs ? 2 : 1, stride),
                 late = pair_of(packs ? 1 : 2, 3, stride);
    for (int64_t c = 0; c < recipe->source.channels; c++) {
        __m256 slope = _mm256_set1_ps(formula->slope[c]),
               offset = _mm256_set1_ps(formula->offset[c]);
        int64_t first = (c * recipe->rows.length + rows->y) * width;
        const uint8_t *levels = rows->first[c];
        for (int64_t i = 0; i < count; i++, first += width) {
            for (int64_t next = 0; next < width; next += SPAN) {
                int64_t x = next + SPAN <= width ? next : width - SPAN;
                const uint8_t *span = levels + i * pitch + x * stride;
                char *to = out + (first + x) * rc_element_size(dtype);
                __builtin_prefetch(upcoming, 0, 2);
                __builtin_prefetch(to + WRITE_AHEAD_BYTES, 1);
                upcoming += upcoming_step;
                __m256 a = values_of(span, early, slope, offset);
                __m256 b = values_of(span, late, slope, offset);
                if (packs) {
                    _mm256_storeu_si256(
                        (void *)to, _mm256_packus_epi32(to_wide_bfloat16(a), to_wide_bfloat16(b)));
                } else {
                    store_floats(to, dtype, 0, a);
                    store_floats(to, dtype, SPAN / 2, b);
                }
            }
        }
    }
}

/* Returns false, having written nothing, where vectors do not serve. */
static AVX2 bool compute(const rc_image_job *job, const rc_level_rows *rows, char *out) {
    const rc_image_recipe *recipe = &job->recipe;
    const rc_level_formula *formula =
        (const void *)(job->tables + recipe->table_bytes - RC_FORMULA_BYTES);
    if (!formula->is_exact || !recipe->chw || recipe->columns.length < SPAN || rows->stride == 0)
        return false;
    if (formula->dtype == RC_BFLOAT16)
        compute_planes(recipe, formula, rows, RC_BFLOAT16, out);
    else if (formula->dtype == RC_FLOAT16)
        compute_planes(recipe, formula, rows, RC_FLOAT16, out);
    else
        compute_planes(recipe, formula, rows, RC_FLOAT32, out);
    return true;
}

#endif

void rc_store_levels(const rc_image_job *job, const rc_level_rows *rows, bool avx2, char *out) {
#ifdef __x86_64__
    if (avx2 && compute(job, rows, out))
        return;
#else
    (void)avx2;
#endif
    if (job->recipe.element_size == 1)
        look_up(job, rows, 1, out);
    else if (job->recipe.element_size == 2)
        look_up(job, rows, 2, out);
    else if (job->recipe.element_size == 4)
        look_up(job, rows, 4, out);
    else
        look_up(job, rows, 8, out);
}

#include "kernels/image/recipe.h"

#include "kernels/convert.h"

/* The bilinear filter along one axis, as Pillow and PyTorch define it. */
typedef struct filter {
    int32_t source, scaled;
    double scale, reach;
} filter;

static filter filter_of(int32_t source, int32_t scaled, bool antialias) {
    double scale = (double)source / scaled;
    return (filter){source, scaled, scale, antialias && scale > 1 ? scale : 1};
}

static int32_t taps_of(filter f) {
    int32_t taps = f.source == f.scaled ? 1 : (int32_t)ceil(2 * f.reach);
    return taps < f.source ? taps : f.source;
}

static double tent(filter f, double centre, int32_t pixel) {
    return fmax(0, 1 - fabs(pixel - centre) / f.reach);
}

static void write_filter(filter f, const rc_image_axis *axis, char *tables) {
    int32_t margin = (axis->length - f.scaled) / 2;
    int32_t *firsts = (int32_t *)(tables + axis->firsts_at) + margin;
    uint16_t *weights = (uint16_t *)(tables + axis->weights_at) + margin;
    for (int32_t i = 0; i < f.scaled; i++) {
        double centre = (i + 0.5) * f.scale - 0.5, total = 0, running = 0;
        firsts[i] = (int32_t)fmin(fmax(floor(centre - f.reach) + 1, 0), f.source - axis->taps);
        for (int32_t k = 0; k < axis->taps; k++)
            total += tent(f, centre, firsts[i] + k);
        /* Rounding the running sum makes the whole exact, so a flat colour stays as it is. */
        long given = 0;
        for (int32_t k = 0; k < axis->taps; k++) {
            running += tent(f, centre, firsts[i] + k);
            long due = lround(running / total * (1 << RC_WEIGHT_BITS));
            weights[(size_t)k * axis->pitch + i] = (uint16_t)(due - given);
            given = due;
        }
    }
}

/* The size of the picture itself, without a letterbox's borders. */
static rc_image_size scaled_size(const rc_image_stages *stages, rc_image_size crop) {
    rc_image_size size = stages->resize;
    if (!stages->letterbox)
        return size;
    int64_t height = (int64_t)crop.height * size.width / crop.width;
    int64_t width = (int64_t)crop.width * size.height / crop.height;
    if (height < size.height)
        size.height = height > 0 ? (int32_t)height : 1;
    else
        size.width = width > 0 ? (int32_t)width : 1;
    return size;
}

static void filters_of(const rc_image_stages *stages, const rc_image_recipe *recipe, filter *rows,
                       filter *columns) {
    rc_image_size crop = {recipe->rows.cropped, recipe->columns.cropped};
    rc_image_size scaled = scaled_size(stages, crop);
    *rows = filter_of(crop.height, scaled.height, stages->antialias);
    *columns = filter_of(crop.width, scaled.width, stages->antialias);
}

static void place_filter(filter f, rc_image_axis *axis, size_t *table_bytes) {
    axis->taps = taps_of(f);
    axis->pitch = (axis->length + 7) / 8 * 8;
    axis->firsts_at = *table_bytes;
    axis->weights_at = axis->firsts_at + axis->pitch * sizeof(int32_t);
    *table_bytes = axis->weights_at + (size_t)axis->taps * axis->pitch * sizeof(uint16_t);
}

rc_image_recipe rc_image_recipe_of(const rc_image_stages *stages, rc_frame_shape source,
                                   rc_dtype dtype) {
    rc_image_size whole = {source.height, source.width};
    rc_image_size crop = stages->crop.height ? stages->crop : whole;
    rc_image_size out = stages->resize.height ? stages->resize : crop;
    rc_image_recipe recipe = {
        .source = source,
        .rows = {.cropped = crop.height, .length = out.height},
        .columns = {.cropped = crop.width, .length = out.width},
        .element_size = rc_element_size(dtype),
        .flip_vertical = stages->flip_vertical,
        .resize = out.height != crop.height || out.width != crop.width,
        .jitter = stages->jitter,
        .contrast = stages->contrast,
        .chw = stages->chw,
        .table_bytes = (size_t)source.channels * RC_LEVELS * rc_element_size(dtype),
    };
    if (recipe.resize) {
        filter rows, columns;
        filters_of(stages, &recipe, &rows, &columns);
        place_filter(rows, &recipe.rows, &recipe.table_bytes);
        place_filter(columns, &recipe.columns, &recipe.table_bytes);
    }
    recipe.table_bytes += RC_FORMULA_BYTES;
    return recipe;
}

/* Step for step what torchvision's ToTensor and Normalize compute. */
static void write_element(const rc_image_stages *stages, rc_dtype dtype, int channel, int level,
                          char *tables) {
    int at = channel * RC_LEVELS + level;
    double mean = stages->mean[channel], std = stages->std[channel];
    if (dtype == RC_UINT8)
        ((uint8_t *)tables)[at] = (uint8_t)level;
    else if (!stages->normalize)
        rc_store_double(tables, dtype, at, level);
    else if (dtype == RC_FLOAT64)
        rc_store_double(tables, dtype, at, (level / 255.0 - mean) / std);
    else
        rc_store_float(tables, dtype, at, ((float)level / 255 - (float)mean) / (float)std);
}

static bool gives_elements(const rc_level_formula *formula, int channel, const char *tables) {
    size_t size = rc_element_size(formula->dtype);
    for (int level = 0; level < RC_LEVELS; level++) {
        float value = (float)level * formula->slope[channel] + formula->offset[channel];
        union {
            float single;
            uint16_t half;
        } element;
        rc_store_float(&element, formula->dtype, 0, value);
        if (!isfinite(value) ||
            memcmp(&element, tables + (channel * RC_LEVELS + level) * size, size) != 0)
            return false;
    }
    return true;
}

static void write_formula(const rc_image_stages *stages, const rc_image_recipe *recipe,
                          rc_dtype dtype, char *tables) {
    rc_level_formula *formula = (void *)(tables + recipe->table_bytes - RC_FORMULA_BYTES);
    formula->dtype = dtype;
    formula->is_exact = dtype != RC_UINT8 && dtype != RC_FLOAT64;
    for (int c = 0; formula->is_exact && c < recipe->source.channels; c++) {
        formula->slope[c] = stages->normalize ? (float)(1 / (255 * stages->std[c])) : 1;
        formula->offset[c] = stages->normalize ? (float)(-stages->mean[c] / stages->std[c]) : 0;
        formula->is_exact = gives_elements(formula, c, tables);
    }
}

void rc_image_write_tables(const rc_image_stages *stages, const rc_image_recipe *recipe,
                           rc_dtype dtype, char *tables) {
    for (int channel = 0; channel < recipe->source.channels; channel++)
        for (int level = 0; level < RC_LEVELS; level++)
            write_element(stages, dtype, channel, level, tables);
    write_formula(stages, recipe, dtype, tables);
    if (recipe->resize) {
        filter rows, columns;
        filters_of(stages, recipe, &rows, &columns);
        write_filter(rows, &recipe->rows, tables);
        write_filter(columns, &recipe->columns, tables);
    }
}

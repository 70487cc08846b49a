#include "tests/kernels/image_reference.h"
#include "tests/kernels/harness.h"

#include <math.h>

typedef struct picture {
    double *levels;
    int height, width, channels;
} picture;

static picture black(int height, int width, int channels) {
    return (picture){host_alloc(sizeof(double) * height * width * channels), height, width,
                     channels};
}

static double *pixel(picture p, int y, int x) {
    return p.levels + ((size_t)y * p.width + x) * p.channels;
}

static picture cut_out(const rc_image_stages *stages, rc_frame_shape source,
                       const rc_job_frame *frame) {
    picture p = black(stages->crop.height ? stages->crop.height : source.height,
                      stages->crop.width ? stages->crop.width : source.width, source.channels);
    for (int y = 0; frame->pixels && y < p.height; y++) {
        size_t row = stages->flip_vertical ? source.height - 1 - (y + frame->top) : y + frame->top;
        for (int x = 0; x < p.width; x++) {
            const uint8_t *stored =
                frame->pixels + (row * source.width + x + frame->left) * p.channels;
            for (int c = 0; c < p.channels; c++)
                pixel(p, y, x)[c] = stored[c];
            if (frame->bgr && p.channels > 1) {
                pixel(p, y, x)[0] = stored[2];
                pixel(p, y, x)[2] = stored[0];
            }
        }
    }
    return p;
}

/* Scales the rows to `scaled` pixels, centres them in `length`, and transposes. Frees `from`. */
static picture scale_rows(picture from, int scaled, int length, bool antialias) {
    picture to = black(length, from.height, from.channels);
    double scale = (double)from.width / scaled, radius = antialias ? fmax(scale, 1) : 1;
    double *weights = host_alloc(sizeof(double) * from.width);
    for (int i = 0; i < scaled; i++) {
        double total = 0;
        for (int x = 0; x < from.width; x++)
            total += weights[x] = fmax(radius - fabs(x + 0.5 - (i + 0.5) * scale), 0);
        for (int x = 0; x < from.width; x++)
            for (int y = 0; weights[x] > 0 && y < from.height; y++)
                for (int c = 0; c < from.channels; c++)
                    pixel(to, i + (length - scaled) / 2, y)[c] +=
                        pixel(from, y, x)[c] * weights[x] / total;
    }
    free(weights);
    free(from.levels);
    return to;
}

static picture resize(const rc_image_stages *stages, picture p) {
    rc_image_size box = stages->resize, scaled = box;
    if (stages->letterbox) {
        double ratio = fmax((double)p.height / box.height, (double)p.width / box.width);
        scaled = (rc_image_size){(int)fmax(p.height / ratio + 1e-9, 1),
                                 (int)fmax(p.width / ratio + 1e-9, 1)};
    }
    p = scale_rows(p, scaled.width, box.width, stages->antialias);
    return scale_rows(p, scaled.height, box.height, stages->antialias);
}

static double luma(const double *colour, int channels) {
    return channels == 1 ? colour[0] : 0.2989 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2];
}

static void mix(double *colour, int channels, double other, double factor) {
    for (int c = 0; c < channels; c++)
        colour[c] = fmin(fmax(other + (colour[c] - other) * factor, 0), 255);
}

static void shift_hue(double *colour, double turns) {
    double r = colour[0], g = colour[1], b = colour[2];
    double high = fmax(r, fmax(g, b)), low = fmin(r, fmin(g, b)), chroma = high - low;
    if (chroma == 0)
        return;
    double hue = high == b   ? 4 + (r - g) / chroma
                 : high == g ? 2 + (b - r) / chroma
                             : (g - b) / chroma;
    hue = fmod(hue + 6 * turns + 12, 6);
    double rising = low + chroma * fmod(hue, 1), falling = high - chroma * fmod(hue, 1);
    double sectors[6][3] = {{high, rising, low},  {falling, high, low}, {low, high, rising},
                            {low, falling, high}, {rising, low, high},  {high, low, falling}};
    for (int c = 0; c < 3; c++)
        colour[c] = sectors[(int)hue][c];
}

static void jitter(picture p, rc_jitter draws) {
    double mean = 0, *end = pixel(p, p.height, 0);
    for (double *colour = p.levels; colour < end; colour += p.channels) {
        mix(colour, p.channels, 0, draws.brightness);
        mean += luma(colour, p.channels) / p.height / p.width;
    }
    for (double *colour = p.levels; colour < end; colour += p.channels) {
        mix(colour, p.channels, mean, draws.contrast);
        mix(colour, p.channels, luma(colour, p.channels), draws.saturation);
        if (p.channels == 3)
            shift_hue(colour, draws.hue);
    }
}

double *reference_levels(const rc_image_stages *stages, rc_frame_shape source,
                         const rc_job_frame *frame, rc_image_size *size) {
    picture p = cut_out(stages, source, frame);
    if (stages->resize.height)
        p = resize(stages, p);
    if (stages->jitter && frame->pixels)
        jitter(p, frame->jitter);
    *size = (rc_image_size){p.height, p.width};
    return p.levels;
}

/* The arithmetic on one pixel, written once for both back ends.
 *
 * Between the stages a value is "fine": 256ths of a level. It becomes a whole level only once, just
 * before the table that normalises and casts it. */
#pragma once

#include "kernels/image/recipe.h"
#include "kernels/shared.h"

enum { RC_FINE_BITS = 8 };

RC_SHARED uint32_t rc_shift_rounding(uint32_t value, int bits) {
    return (value + (1u << (bits - 1))) >> bits;
}

/* A resize goes down the columns first, over levels, and then along the rows, over fine values. */
RC_SHARED uint32_t rc_fine_of_column_sum(uint32_t sum) {
    return rc_shift_rounding(sum, RC_WEIGHT_BITS - RC_FINE_BITS);
}

RC_SHARED uint32_t rc_fine_of_row_sum(uint32_t sum) {
    return rc_shift_rounding(sum, RC_WEIGHT_BITS);
}

RC_SHARED uint32_t rc_level_of_fine(uint32_t fine) {
    return rc_shift_rounding(fine, RC_FINE_BITS);
}

/* The bytes from one row of the crop to the next. */
RC_SHARED int64_t rc_crop_pitch(const rc_image_recipe *recipe) {
    int64_t bytes = (int64_t)recipe->source.width * recipe->source.channels;
    return recipe->flip_vertical ? -bytes : bytes;
}

RC_SHARED const uint8_t *rc_crop_corner(const rc_image_recipe *recipe, const rc_job_frame *frame) {
    int64_t row = recipe->flip_vertical ? recipe->source.height - 1 - frame->top : frame->top;
    return frame->pixels + (row * recipe->source.width + frame->left) * recipe->source.channels;
}

/* Fine values. A frame of one channel has it in all three. */
typedef struct rc_colour {
    float r, g, b;
} rc_colour;

/* No value is NaN, and unlike fminf() and fmaxf() these vectorise. */
RC_SHARED float rc_lesser(float a, float b) {
    return a < b ? a : b;
}

RC_SHARED float rc_greater(float a, float b) {
    return a > b ? a : b;
}

RC_SHARED float rc_within(float value, float most) {
    return rc_lesser(rc_greater(value, 0), most);
}

RC_SHARED float rc_grey(rc_colour colour, int channels) {
    return channels == 1 ? colour.r : 0.2989f * colour.r + 0.587f * colour.g + 0.114f * colour.b;
}

/* Brightness, contrast and saturation each scale the distance from some grey. */
RC_SHARED rc_colour rc_scale_from(rc_colour colour, float grey, float factor) {
    float rest = grey * (1 - factor), white = (RC_LEVELS - 1) << RC_FINE_BITS;
    rc_colour scaled = {rc_within(colour.r * factor + rest, white),
                        rc_within(colour.g * factor + rest, white),
                        rc_within(colour.b * factor + rest, white)};
    return scaled;
}

/* How far a channel lies from the brightest towards the darkest, at `sixths` past its own start. */
RC_SHARED float rc_hue_depth(float sixths) {
    sixths -= sixths >= 6 ? 6.0f : 0.0f;
    return rc_within(rc_lesser(sixths, 4 - sixths), 1);
}

/* Turns HSV's hue, which leaves the brightest and the darkest value as they are. */
RC_SHARED rc_colour rc_turn_hue(rc_colour c, float turns) {
    float most = rc_greater(c.r, rc_greater(c.g, c.b));
    float range = most - rc_lesser(c.r, rc_lesser(c.g, c.b));
    float lean = most == c.r ? c.g - c.b : most == c.g ? c.b - c.r : c.r - c.g;
    float primary = most == c.r ? 0.0f : most == c.g ? 2.0f : 4.0f;
    float sixths = primary + lean / rc_greater(range, 1e-6f) + 6 * turns;
    sixths += sixths < 0 ? 6.0f : sixths >= 6 ? -6.0f : 0.0f;
    rc_colour turned = {most - range * rc_hue_depth(sixths + 5),
                        most - range * rc_hue_depth(sixths + 3),
                        most - range * rc_hue_depth(sixths + 1)};
    return turned;
}

RC_SHARED uint32_t rc_round_fine(float value) {
    return (uint32_t)(int32_t)(value + 0.5f); /* NOLINT(bugprone-incorrect-roundings) */
}

/* A pixel's share of `grey_sum`. That is an integer, so the order of adding changes nothing. */
RC_SHARED uint32_t rc_jitter_grey(rc_colour colour, int channels, rc_jitter jitter) {
    return rc_round_fine(rc_grey(rc_scale_from(colour, 0, jitter.brightness), channels));
}

RC_SHARED float rc_mean_grey(const rc_image_recipe *recipe, unsigned long long grey_sum) {
    return (float)grey_sum / ((float)recipe->rows.length * (float)recipe->columns.length);
}

RC_SHARED rc_colour rc_jitter_colour(rc_colour colour, int channels, rc_jitter jitter, float mean) {
    colour = rc_scale_from(rc_scale_from(colour, 0, jitter.brightness), mean, jitter.contrast);
    if (channels == 1)
        return colour;
    colour = rc_scale_from(colour, rc_grey(colour, channels), jitter.saturation);
    return jitter.hue == 0 ? colour : rc_turn_hue(colour, jitter.hue);
}

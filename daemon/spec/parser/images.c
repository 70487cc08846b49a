#include "daemon/spec/parser/images.h"

#include <math.h>

enum { LARGEST_FACTOR = 100 };

static const char *const scaling_names[] = {"unit", "signed", "imagenet", NULL};

static rc_image_size read_size(rc_reader *reader, rc_value map) {
    rc_value size = rc_read_required(reader, map, "size");
    if (!rc_value_is_list(size) || rc_read_list(reader, size) != 2) {
        rc_reader_fail(reader, size, "size must be [height, width]");
        return (rc_image_size){0};
    }
    int64_t height =
        rc_read_integer(reader, rc_read_item(reader, size, 0), 1, RC_MAX_IMAGE_SIDE, 1);
    int64_t width = rc_read_integer(reader, rc_read_item(reader, size, 1), 1, RC_MAX_IMAGE_SIDE, 1);
    if (height * width > RC_MAX_IMAGE_PIXELS)
        rc_reader_fail(reader, size, "an image may have at most %d pixels", RC_MAX_IMAGE_PIXELS);
    return (rc_image_size){(int32_t)height, (int32_t)width};
}

/* torchvision takes the size alone. */
static void check_keys(rc_reader *reader, rc_value value, const char *const *keys) {
    if (!rc_value_is_map(value)) {
        size_t count = rc_read_list(reader, value);
        const char *sides[] = {"HEIGHT", "WIDTH"};
        for (size_t i = 0; i < 2 && (count == 1 || count == 2); i++) {
            rc_value side = rc_read_item(reader, value, i % count);
            sides[i] = rc_value_is_integer(side) ? rc_read_text(reader, side) : sides[i];
        }
        if (!reader->failed)
            rc_reader_fail(reader, value,
                           "%s must be a mapping; write `%s: {size: [%.20s, %.20s]}`", value.key,
                           value.key, sides[0], sides[1]);
    }
    rc_read_map(reader, value, keys);
}

static void read_crop(rc_reader *reader, rc_value map, rc_image_spec *image) {
    check_keys(reader, map, RC_WORDS("size", "mode", "per"));
    image->stages.crop = read_size(reader, map);
    image->random_crop =
        rc_read_choice(reader, rc_read_key(reader, map, "mode"), RC_WORDS("center", "random"), 0);
    image->crop_per_frame =
        rc_read_choice(reader, rc_read_key(reader, map, "per"), RC_WORDS("sample", "frame"), 0);
    if (image->crop_per_frame && !image->random_crop)
        rc_reader_fail(reader, map, "per: frame needs mode: random; a centre crop draws nothing");
}

static void read_resize(rc_reader *reader, rc_value map, rc_image_stages *stages) {
    check_keys(reader, map, RC_WORDS("size", "mode", "antialias"));
    stages->resize = read_size(reader, map);
    stages->letterbox = rc_read_choice(reader, rc_read_key(reader, map, "mode"),
                                       RC_WORDS("stretch", "letterbox"), 0);
    stages->antialias = rc_read_bool(reader, rc_read_key(reader, map, "antialias"), true);
}

/* As torchvision has it: a number is the distance from `neutral` either way, and a pair the range
 * itself. */
static rc_range read_range(rc_reader *reader, rc_value value, double neutral, rc_range bounds) {
    if (!rc_value_is_list(value)) {
        double reach = rc_read_number(reader, value, 0, bounds.most, 0);
        return (rc_range){fmax(neutral - reach, bounds.least), neutral + reach};
    }
    double ends[] = {neutral, neutral};
    size_t count = rc_read_list(reader, value);
    for (size_t i = 0; count == 2 && i < count; i++)
        ends[i] = rc_read_number(reader, rc_read_item(reader, value, i), bounds.least, bounds.most,
                                 neutral);
    if (count != 2 || ends[0] > ends[1])
        rc_reader_fail(reader, value, "%s must be a number or [least, most]", value.key);
    return (rc_range){ends[0], ends[1]};
}

static bool varies(rc_range range, double neutral) {
    return range.least != neutral || range.most != neutral;
}

static void read_jitter(rc_reader *reader, rc_value map, rc_image_spec *image) {
    const rc_range factors = {0, LARGEST_FACTOR}, turns = {-0.5, 0.5};
    rc_read_map(reader, map, RC_WORDS("brightness", "contrast", "saturation", "hue"));
    image->brightness = read_range(reader, rc_read_key(reader, map, "brightness"), 1, factors);
    image->contrast = read_range(reader, rc_read_key(reader, map, "contrast"), 1, factors);
    image->saturation = read_range(reader, rc_read_key(reader, map, "saturation"), 1, factors);
    image->hue = read_range(reader, rc_read_key(reader, map, "hue"), 0, turns);
    image->stages.contrast = varies(image->contrast, 1);
    image->stages.jitter = varies(image->brightness, 1) || image->stages.contrast ||
                           varies(image->saturation, 1) || varies(image->hue, 0);
}

/* One number serves all channels. */
static void read_channels(rc_reader *reader, rc_value list, double least, double *values,
                          rc_image_spec *image) {
    size_t count = rc_read_list(reader, list);
    if (count > RC_MAX_CHANNELS ||
        (count > 1 && image->channels && count != (size_t)image->channels))
        rc_reader_fail(reader, list,
                       "an image's mean and std are each one number, or one for each "
                       "channel" RC_NORMALIZE_NUMBERS_HINT);
    for (size_t c = 0; c < RC_MAX_CHANNELS && count > 0; c++)
        values[c] = rc_read_number(reader, rc_read_item(reader, list, c % count), least, 1e6, 1);
    if (count > 1)
        image->channels = (int32_t)count;
}

static void read_normalize(rc_reader *reader, rc_value value, rc_image_spec *image) {
    static const struct {
        double mean[RC_MAX_CHANNELS], std[RC_MAX_CHANNELS];
        int32_t channels;
    } presets[] = {
        {{0, 0, 0, 0}, {1, 1, 1, 1}, 0},
        {{0.5, 0.5, 0.5, 0.5}, {0.5, 0.5, 0.5, 0.5}, 0},
        {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}, 3},
    };
    rc_image_stages *stages = &image->stages;
    stages->normalize = true;
    if (!rc_value_is_map(value)) {
        int preset = rc_read_choice(reader, value, scaling_names, 0);
        memcpy(stages->mean, presets[preset].mean, sizeof stages->mean);
        memcpy(stages->std, presets[preset].std, sizeof stages->std);
        image->channels = presets[preset].channels;
        return;
    }
    rc_read_map(reader, value, RC_WORDS("mean", "std"));
    read_channels(reader, rc_read_required(reader, value, "mean"), -1e6, stages->mean, image);
    read_channels(reader, rc_read_required(reader, value, "std"), 1e-6, stages->std, image);
    for (int c = 0; c < RC_MAX_CHANNELS; c++)
        if (fabs(stages->mean[c]) > 1 || stages->std[c] > 1)
            rc_reader_fail(reader, value,
                           "an image's mean and std describe levels scaled to [0, 1], so they "
                           "cannot be %g and %g; divide both by 255" RC_NORMALIZE_NUMBERS_HINT,
                           stages->mean[c], stages->std[c]);
}

bool rc_normalize_is_for_images(rc_reader *reader, rc_value value) {
    if (rc_value_is_map(value))
        return !rc_read_key(reader, value, "mode").node &&
               (rc_read_key(reader, value, "mean").node || rc_read_key(reader, value, "std").node);
    const char *word = rc_value_is_list(value) ? NULL : rc_read_text(reader, value);
    return rc_find_word(scaling_names, word) >= 0;
}

rc_image_spec rc_read_image(rc_reader *reader, rc_value map) {
    rc_image_spec image = {
        .key = rc_first_key(reader, map,
                            RC_WORDS("flip_vertical", "crop", "resize", "jitter", "axes"))};
    rc_value crop = rc_read_key(reader, map, "crop"), resize = rc_read_key(reader, map, "resize");
    rc_value normalize = rc_read_key(reader, map, "normalize");
    image.stages.flip_vertical =
        rc_read_bool(reader, rc_read_key(reader, map, "flip_vertical"), false);
    if (crop.node)
        read_crop(reader, crop, &image);
    if (resize.node)
        read_resize(reader, resize, &image.stages);
    read_jitter(reader, rc_read_key(reader, map, "jitter"), &image);
    if (rc_normalize_is_for_images(reader, normalize)) {
        read_normalize(reader, normalize, &image);
        image.key = image.key ? image.key : "normalize";
    }
    image.stages.chw =
        rc_read_choice(reader, rc_read_key(reader, map, "axes"), RC_WORDS("hwc", "chw"), 0);
    return image;
}

#include "daemon/survey/preview/encoding.h"

#include <png.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <turbojpeg.h>

enum { JPEG_QUALITY = 88 };

static json_t *base64(const uint8_t *bytes, size_t size) {
    size_t room = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    char *text = malloc(room);
    if (!text)
        return NULL;
    json_t *json = json_string_nocheck(
        sodium_bin2base64(text, room, bytes, size, sodium_base64_VARIANT_ORIGINAL));
    free(text);
    return json;
}

json_t *rc_encode_numbers(const double *numbers, size_t count) {
    return base64((const uint8_t *)numbers, count * sizeof *numbers);
}

static json_t *encode_png(const uint8_t *pixels, rc_frame_shape shape) {
    static const png_uint_32 formats[] = {
        [1] = PNG_FORMAT_GRAY, [3] = PNG_FORMAT_RGB, [4] = PNG_FORMAT_RGBA};
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)shape.width,
                       .height = (png_uint_32)shape.height,
                       .format = formats[shape.channels]};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    uint8_t *png = malloc(size);
    bool ok = png && png_image_write_to_memory(&image, png, &size, false, pixels, 0, NULL);
    json_t *json = ok ? base64(png, size) : NULL;
    free(png);
    return json;
}

static json_t *encode_jpeg(const uint8_t *pixels, rc_frame_shape shape) {
    tjhandle encoder = tjInitCompress();
    unsigned char *jpeg = NULL;
    unsigned long size = 0;
    bool grey = shape.channels == 1;
    bool ok = encoder && tjCompress2(encoder, pixels, shape.width, 0, shape.height,
                                     grey ? TJPF_GRAY : TJPF_RGB, &jpeg, &size,
                                     grey ? TJSAMP_GRAY : TJSAMP_444, JPEG_QUALITY, 0) == 0;
    json_t *json = ok ? base64(jpeg, size) : NULL;
    tjFree(jpeg);
    if (encoder)
        tjDestroy(encoder);
    return json;
}

json_t *rc_encode_frame(const uint8_t *pixels, rc_frame_shape shape) {
    return (rc_frame_is_exact(shape) ? encode_png : encode_jpeg)(pixels, shape);
}

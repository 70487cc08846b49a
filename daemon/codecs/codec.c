#include "daemon/codecs/codec.h"

#include "kernels/image/decoder.h"

extern const rc_codec rc_jpeg_codec, rc_png_codec;

const rc_codec *const rc_codecs[] = {NULL, &rc_jpeg_codec, &rc_png_codec};
const int rc_codec_count = sizeof rc_codecs / sizeof(const rc_codec *);

int rc_codec_number(const rc_codec *codec) {
    int number = rc_codec_count - 1;
    while (number > 0 && rc_codecs[number] != codec)
        number--;
    return number;
}

bool rc_codec_decode(const rc_codec *codec, rc_packet packet, const rc_row_type *row, void *pixels,
                     rc_error *error) {
    rc_frame_type own, wanted = rc_frame_type_of(row);
    if (!codec->measure(packet, &own, error) ||
        !rc_frame_has_shape(codec->name, own.shape, wanted.shape, error))
        return false;
    if (own.dtype != wanted.dtype)
        return rc_fail(error, RC_ERROR_DATA, "the %s holds %s, but its stream holds %s",
                       codec->name, rc_dtype_name(own.dtype), rc_dtype_name(wanted.dtype));
    return codec->decode(packet, own, pixels, error);
}

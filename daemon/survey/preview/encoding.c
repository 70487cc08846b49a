#include "daemon/survey/preview/encoding.h"

#include <arpa/inet.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>

enum { CHUNK_FRAME_BYTES = 12, HEADER_BYTES = 13, DEFLATE_LEVEL = 4, JPEG_QUALITY = 88 };

static json_t *base64(const uint8_t *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = malloc(size / 3 * 4 + 4), *end = text;
    for (size_t at = 0; text && at < size; at += 3) {
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *end++ = (char)(at + i <= size ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
    json_t *json = text ? json_stringn_nocheck(text, (size_t)(end - text)) : NULL;
    free(text);
    return json;
}

json_t *rc_encode_numbers(const double *numbers, size_t count) {
    return base64((const uint8_t *)numbers, count * sizeof *numbers);
}

static uint8_t *put_number(uint8_t *at, size_t number) {
    uint32_t big_endian = htonl((uint32_t)number);
    return mempcpy(at, &big_endian, sizeof big_endian);
}

/* Around data that already lies in its place, 8 bytes on. */
static uint8_t *frame_chunk(uint8_t *at, const char type[4], size_t size) {
    memcpy(put_number(at, size), type, 4);
    return put_number(at + 8 + size, libdeflate_crc32(0, at + 4, 4 + size));
}

/* Each row starts with its filter: 1 stores the difference from the pixel to the left. */
static void filter_rows(const uint8_t *pixels, rc_frame_shape shape, uint8_t *out) {
    size_t step = (size_t)shape.channels, row_bytes = (size_t)shape.width * step;
    for (int32_t row = 0; row < shape.height; row++, pixels += row_bytes) {
        *out++ = 1;
        for (size_t i = 0; i < row_bytes; i++)
            *out++ = (uint8_t)(pixels[i] - (i < step ? 0 : pixels[i - step]));
    }
}

static json_t *encode_png(const uint8_t *pixels, rc_frame_shape shape) {
    static const uint8_t signature[] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
    static const uint8_t colour_types[] = {[1] = 0, [3] = 2, [4] = 6};
    size_t size = (size_t)shape.height * (1 + (size_t)shape.width * (size_t)shape.channels);
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(DEFLATE_LEVEL);
    size_t bound = libdeflate_zlib_compress_bound(NULL, size);
    uint8_t *rows = malloc(size);
    uint8_t *png =
        calloc(1, sizeof signature + (size_t)3 * CHUNK_FRAME_BYTES + HEADER_BYTES + bound);
    json_t *json = NULL;
    if (deflater && rows && png) {
        filter_rows(pixels, shape, rows);
        uint8_t *at = mempcpy(png, signature, sizeof signature);
        uint8_t *depth = put_number(put_number(at + 8, (size_t)shape.width), (size_t)shape.height);
        depth[0] = 8;
        depth[1] = colour_types[shape.channels];
        at = frame_chunk(at, "IHDR", HEADER_BYTES);
        at = frame_chunk(at, "IDAT", libdeflate_zlib_compress(deflater, rows, size, at + 8, bound));
        at = frame_chunk(at, "IEND", 0);
        json = base64(png, (size_t)(at - png));
    }
    libdeflate_free_compressor(deflater);
    free(png);
    free(rows);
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

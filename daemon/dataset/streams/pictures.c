#include "daemon/dataset/streams/pictures.h"

#include <ctype.h>
#include <string.h>

#define AT(place, bytes) place, bytes, sizeof(bytes) - 1
static const struct signature {
    size_t place;
    const char *bytes;
    size_t length;
    const char *format;
} signatures[] = {
    {AT(0, "\x89PNG\r\n\x1a\n"), "a PNG"},
    {AT(12, "\x89PNG\r\n\x1a\n"), "a PNG behind the header of ROS's compressedDepth"},
    {AT(8, "WEBPVP8"), "a WebP"},
    {AT(4, "JXL \r\n\x87\n"), "a JPEG XL"},
    {AT(4, "jP  \r\n\x87\n"), "a JPEG 2000"},
    {AT(0, "\xff\x4f\xff\x51\0"), "a JPEG 2000"},
    {AT(4, "ftypavi"), "an AVIF"},
    {AT(4, "ftyphe"), "a HEIF"},
    {AT(4, "ftypmif"), "a HEIF"},
    {AT(4, "ftyp"), "an MP4 video"},
    {AT(0, "GIF87a"), "a GIF"},
    {AT(0, "GIF89a"), "a GIF"},
    {AT(0, "II*\0"), "a TIFF"},
    {AT(0, "MM\0*"), "a TIFF"},
    {AT(0, "II+\0\x08\0"), "a TIFF"},
    {AT(0, "MM\0+\0\x08"), "a TIFF"},
    {AT(0, "v/1\x01\x02"), "an OpenEXR picture"},
    {AT(0, "#?RADIANCE"), "a Radiance picture"},
    {AT(0, "#?RGBE"), "a Radiance picture"},
    {AT(0, "qoif\0\0"), "a QOI picture"},
    {AT(0, "\x59\xa6\x6a\x95\0\0"), "a Sun raster"},
    {AT(0, "\x93NUMPY"), "a NumPy file"},
};

static uint32_t little_endian(const uint8_t *bytes) {
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* "BM", the file's size, the place of its pixels, and the size of its second header. */
static bool is_bmp(const uint8_t *bytes, size_t size) {
    uint32_t header = little_endian(bytes + 14);
    return memcmp(bytes, "BM", 2) == 0 && little_endian(bytes + 2) <= size && header >= 12 &&
           header <= 124 && little_endian(bytes + 10) > header;
}

/* As "P6\n640 480\n". */
static bool is_netpbm(const uint8_t *bytes) {
    size_t at = 3;
    while (at < 9 && isdigit(bytes[at]))
        at++;
    return bytes[0] == 'P' && bytes[1] && strchr("123456Ff", bytes[1]) && bytes[2] == '\n' &&
           at > 3 && bytes[at] == ' ' && isdigit(bytes[at + 1]);
}

const char *rc_picture_format(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++)
        if (memcmp(bytes + signatures[i].place, signatures[i].bytes, signatures[i].length) == 0)
            return signatures[i].format;
    return is_bmp(bytes, size) ? "a BMP" : is_netpbm(bytes) ? "a Netpbm picture" : NULL;
}

#include "daemon/codecs/sniffer.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define AT(offset, bytes) offset, bytes, sizeof(bytes) - 1
static const struct signature {
    size_t offset;
    const char *bytes;
    size_t length;
    const char *format;
} signatures[] = {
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

/* "BM", the file's size, the offset of its pixels, and the size of its second header. */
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

/* As "a GIF". NULL for what has no signature that chance would not give. */
static const char *foreign_format(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++)
        if (memcmp(bytes + signatures[i].offset, signatures[i].bytes, signatures[i].length) == 0)
            return signatures[i].format;
    return is_bmp(bytes, size) ? "a BMP" : is_netpbm(bytes) ? "a Netpbm picture" : NULL;
}

static bool refuse(const char *format, rc_error *error) {
    char names[128] = "";
    for (int i = 1; i < rc_codec_count; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), " and %ss",
                 rc_codecs[i]->name);
    return rc_fail(error, RC_ERROR_DATA, "is %s; robocached reads raw frames%s", format, names);
}

static bool measure(rc_sniffer *self, const rc_codec *codec, rc_packet packet, rc_error *error) {
    rc_frame_type type;
    if (!codec->measure(packet, &type, error))
        return false;
    self->codec = codec;
    self->row = (rc_row_type){.dtype = type.dtype, .elements = 1};
    return (!rc_row_add_axis(&self->row, (uint64_t)type.shape.height) &&
            !rc_row_add_axis(&self->row, (uint64_t)type.shape.width) &&
            !rc_row_add_axis(&self->row, (uint64_t)type.shape.channels)) ||
           rc_fail(error, RC_ERROR_DATA, "is a %s of no pixels, or of 2 GiB or more", codec->name);
}

bool rc_sniffer_add(rc_sniffer *self, rc_packet row, rc_error *error) {
    const uint8_t *bytes = row.bytes;
    if (row.size < RC_SHORTEST_PACKET || (!bytes[0] && memcmp(bytes, bytes + 1, row.size - 1) == 0))
        return true;
    self->filled++;
    self->codestreams += bytes[0] == 0xff && bytes[1] == 0x0a;
    self->is_padded |= !(bytes[row.size - 1] | bytes[row.size - 2]);
    for (int i = 1; i < rc_codec_count; i++)
        if (rc_codecs[i]->sniff(row))
            return measure(self, rc_codecs[i], row, error);
    const char *format = foreign_format(bytes, row.size);
    return !format || refuse(format, error);
}

/* Two bytes could be pixels, unless every row starts with them and some row is padded. */
bool rc_sniffer_finish(const rc_sniffer *self, rc_error *error) {
    return !self->filled || !self->is_padded || self->codestreams < self->filled ||
           refuse("a JPEG XL", error);
}

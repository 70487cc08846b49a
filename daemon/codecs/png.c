/* PNG through libpng. Samples keep their values: no gamma, profile or background is applied.
 *
 * A palette gives RGB, or RGBA if it has transparency. Grey with alpha gives RGBA, since the image
 * stages take no two channels. Grey of 1, 2 or 4 bits is scaled to 8. */
#include "daemon/codecs/codec.h"

#include <png.h>
#include <string.h>

enum { SIGNATURE_BYTES = 8, CHUNK_OVERHEAD = 12 /* its length, type and CRC */ };

typedef struct png_reader {
    rc_packet unread;
    rc_frame_type type;
    uint8_t *pixels; /* NULL to read the header only */
    rc_error *error;
} png_reader;

static bool sniff(rc_packet packet) {
    return png_sig_cmp(packet.bytes, 0, SIGNATURE_BYTES) == 0;
}

static bool trim(rc_packet *packet, rc_error *error) {
    if (packet->size < SIGNATURE_BYTES || !sniff(*packet))
        return rc_fail(error, RC_ERROR_DATA, "is not a PNG");
    for (size_t end = SIGNATURE_BYTES; end + CHUNK_OVERHEAD <= packet->size;) {
        const uint8_t *chunk = packet->bytes + end;
        end += CHUNK_OVERHEAD + (size_t)png_get_uint_32(chunk);
        if (end <= packet->size && memcmp(chunk + 4, "IEND", 4) == 0) {
            packet->size = end;
            return true;
        }
    }
    return rc_fail(error, RC_ERROR_DATA, "the PNG is cut short or corrupt: it has no end");
}

static void on_error(png_struct *png, const char *message) {
    rc_error_set(png_get_error_ptr(png), RC_ERROR_DATA, "the PNG cannot be decoded (%s)", message);
    png_longjmp(png, 1);
}

/* libpng's own handler prints. What bears on the pixels is an error here. */
static void on_warning(png_struct *png, const char *message) {
    (void)png, (void)message;
}

static void read_bytes(png_struct *png, png_byte *out, size_t size) {
    rc_packet *unread = png_get_io_ptr(png);
    if (size > unread->size)
        png_error(png, "it is cut short");
    memcpy(out, unread->bytes, size);
    *unread = (rc_packet){unread->bytes + size, unread->size - size};
}

static rc_frame_type read_header(png_struct *png, png_info *info) {
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_benign_errors(png, false);
    /* Skips all but the chunks that make the pixels, so a faulty colour profile does no harm. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    /* The caller's limits are stricter, and it checks them before any row is allocated. */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    int colours = png_get_color_type(png, info), bits = png_get_bit_depth(png, info);
    int32_t channels = png_get_channels(png, info);
    if (colours == PNG_COLOR_TYPE_PALETTE) {
        png_set_palette_to_rgb(png);
        channels = png_get_valid(png, info, PNG_INFO_tRNS) ? 4 : 3;
    } else if (colours == PNG_COLOR_TYPE_GRAY_ALPHA) {
        png_set_gray_to_rgb(png);
        channels = 4;
    } else if (bits < 8) {
        png_set_expand_gray_1_2_4_to_8(png);
    }
    png_set_swap(png); /* 16 bits are stored big-endian */
    return (rc_frame_type){{(int32_t)png_get_image_height(png, info),
                            (int32_t)png_get_image_width(png, info), channels},
                           bits == 16 ? RC_UINT16 : RC_UINT8};
}

static void read_pixels(png_struct *png, png_info *info, rc_frame_type type, uint8_t *pixels) {
    size_t pitch = (size_t)type.shape.width * type.shape.channels * rc_dtype_size(type.dtype);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != pitch)
        png_error(png, "its rows have an unexpected size");
    while (passes-- > 0)
        for (int32_t row = 0; row < type.shape.height; row++)
            png_read_row(png, pixels + row * pitch, NULL);
    png_read_end(png, info);
}

static bool try_reading(png_reader *self, png_struct *png, png_info *info) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_read_fn(png, &self->unread, read_bytes);
    self->type = read_header(png, info);
    if (self->pixels)
        read_pixels(png, info, self->type, self->pixels);
    return true;
}

static bool read_png(png_reader *self) {
    png_struct *png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, self->error, on_error, on_warning);
    png_info *info = png_create_info_struct(png);
    bool ok = info ? try_reading(self, png, info) : rc_fail_memory(self->error);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

static bool measure(rc_packet packet, rc_frame_type *type, rc_error *error) {
    png_reader reader = {packet, .error = error};
    bool ok = read_png(&reader);
    *type = reader.type;
    return ok;
}

static bool decode(rc_packet packet, rc_frame_type type, void *pixels, rc_error *error) {
    return read_png(&(png_reader){packet, type, pixels, error});
}

const rc_codec rc_png_codec = {"PNG", "png", false, sniff, measure, trim, decode};

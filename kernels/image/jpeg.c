#include "kernels/image/jpeg.h"

#include "kernels/image/baseline.h"
#include "kernels/image/markers.h"
#include "kernels/image/scan.h"

#include <turbojpeg.h>

bool rc_jpeg_length(const void *bytes, size_t size, size_t *length, rc_error *error) {
    rc_walk segments;
    if (!rc_walk_start(&segments, bytes, size, error))
        return false;
    while (segments.marker != RC_MARKER_EOI)
        if (!rc_walk_on(&segments, error))
            return false;
    *length = (size_t)(segments.at - (const uint8_t *)bytes);
    return true;
}

static bool is_frame_header(uint8_t marker) {
    return marker >= RC_MARKER_SOF0 && marker <= RC_MARKER_SOF15 && marker != RC_MARKER_DHT &&
           marker != RC_MARKER_JPG && marker != RC_MARKER_DAC;
}

bool rc_jpeg_measure(const void *bytes, size_t size, rc_frame_shape *shape, rc_error *error) {
    rc_walk segments;
    if (!rc_walk_start(&segments, bytes, size, error))
        return false;
    do {
        if (!rc_walk_on(&segments, error))
            return false;
        if (segments.marker == RC_MARKER_SOS || segments.marker == RC_MARKER_EOI)
            return rc_fail(error, RC_ERROR_DATA, "the JPEG is corrupt: it has no frame header");
    } while (!is_frame_header(segments.marker));
    if (segments.payload_size < 6)
        return rc_fail(error, RC_ERROR_DATA, "the JPEG is corrupt: its frame header is too short");
    const uint8_t *header = segments.payload;
    *shape = (rc_frame_shape){rc_two_bytes(header + 1), rc_two_bytes(header + 3), header[5]};
    if (shape->height == 0 || shape->width == 0)
        return rc_fail(error, RC_ERROR_DATA, "the JPEG's header gives no size");
    if (header[0] != 8 || (shape->channels != 1 && shape->channels != 3))
        return rc_fail(error, RC_ERROR_DATA,
                       "the JPEG has %d channels of %d bits; only 1 or 3 of 8 bits can be read",
                       shape->channels, header[0]);
    return true;
}

bool rc_frame_has_shape(const char *codec, rc_frame_shape own, rc_frame_shape wanted,
                        rc_error *error) {
    return (own.height == wanted.height && own.width == wanted.width &&
            own.channels == wanted.channels) ||
           rc_fail(error, RC_ERROR_DATA,
                   "the %s has shape [%d, %d, %d], but its stream has [%d, %d, %d]", codec,
                   own.height, own.width, own.channels, wanted.height, wanted.width,
                   wanted.channels);
}

static bool has_shape(const void *bytes, size_t size, rc_frame_shape shape, rc_error *error) {
    rc_frame_shape own;
    return rc_jpeg_measure(bytes, size, &own, error) &&
           rc_frame_has_shape("JPEG", own, shape, error);
}

/* Whether libjpeg reads the header without complaint, and takes the channels as YCbCr or grey.
 * nvJPEG would take channels that are stored as RGB for YCbCr, without an error. */
static bool read_colours(const void *bytes, size_t size, bool *usual, rc_error *error) {
    tjhandle decoder = tjInitDecompress();
    if (!decoder)
        return rc_fail_memory(error);
    int width, height, subsampling, colours = -1;
    *usual =
        tjDecompressHeader3(decoder, bytes, size, &width, &height, &subsampling, &colours) == 0 &&
        (colours == TJCS_YCbCr || colours == TJCS_GRAY);
    tjDestroy(decoder);
    return true;
}

/* How many coefficients of a pixel's channels get their last bit from the scan just passed. */
static int64_t count_finished(const rc_walk *scan, bool progressive) {
    size_t channels = scan->payload_size ? scan->payload[0] : 0;
    if (scan->payload_size < 2 * channels + 4)
        return 0;
    const uint8_t *band = scan->payload + 1 + 2 * channels;
    int each = !progressive ? RC_COEFFICIENTS : band[2] % 16 == 0 ? band[1] - band[0] + 1 : 0;
    return (int64_t)channels * each;
}

/* libjpeg makes a coarser picture of a JPEG that ends between two scans, and does not warn. */
static bool has_all_scans(const void *bytes, size_t size, int32_t channels, rc_error *error) {
    rc_walk segments;
    if (!rc_walk_start(&segments, bytes, size, error))
        return false;
    bool progressive = false;
    for (int64_t left = (int64_t)channels * RC_COEFFICIENTS; left > 0;) {
        if (!rc_walk_on(&segments, error))
            return false;
        if (segments.marker == RC_MARKER_EOI)
            return rc_fail(error, RC_ERROR_DATA, "the JPEG is cut short: it lacks its last scans");
        progressive |= segments.marker == RC_MARKER_SOF2 || segments.marker == RC_MARKER_SOF10;
        left -= segments.marker == RC_MARKER_SOS ? count_finished(&segments, progressive) : 0;
    }
    return true;
}

bool rc_jpeg_validate(const void *bytes, size_t size, rc_frame_shape shape, bool *plain,
                      rc_error *error) {
    return has_shape(bytes, size, shape, error) && rc_scan_check(bytes, size, plain, error) &&
           (*plain ? read_colours(bytes, size, plain, error)
                   : has_all_scans(bytes, size, shape.channels, error));
}

bool rc_jpeg_decode_validated(const void *bytes, size_t size, rc_frame_shape shape, uint8_t *pixels,
                              rc_error *error) {
    tjhandle decoder = tjInitDecompress();
    if (!decoder)
        return rc_fail_memory(error);
    bool ok = tjDecompress2(decoder, bytes, size, pixels, shape.width, 0, shape.height,
                            shape.channels == 1 ? TJPF_GRAY : TJPF_RGB,
                            TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS) == 0;
    if (!ok)
        rc_error_set(error, RC_ERROR_DATA, "the JPEG cannot be decoded (%s)",
                     tjGetErrorStr2(decoder));
    tjDestroy(decoder);
    return ok;
}

bool rc_jpeg_decode(const void *bytes, size_t size, rc_frame_shape shape, uint8_t *pixels,
                    rc_error *error) {
    bool plain;
    return rc_jpeg_validate(bytes, size, shape, &plain, error) &&
           rc_jpeg_decode_validated(bytes, size, shape, pixels, error);
}

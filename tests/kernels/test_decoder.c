/* JPEGs: their markers, their validation, and each decoder against libjpeg-turbo called directly.
 */
#include "kernels/image/decoder.h"
#include "tests/kernels/harness.h"

#include <string.h>
#include <turbojpeg.h>

enum { MOST_BYTES = 1 << 18, COPIES = 20 };

typedef struct coded {
    rc_frame_shape shape;
    size_t size;
    uint8_t *bytes; /* MOST_BYTES, padded with zeros */
} coded;

/* Coloured patches with sharp edges, under some noise. */
static coded encode_picture(uint64_t *seed, rc_frame_shape shape, int sampling, int flags) {
    size_t count = rc_frame_bytes(shape), channels = (size_t)shape.channels;
    uint8_t *noise = random_elements(seed, RC_UINT8, count, false), *pixels = host_alloc(count);
    for (size_t i = 0; i < count; i++) {
        size_t y = i / channels / shape.width, x = i / channels % shape.width;
        size_t corner = (y / 7 * 7 * shape.width + x / 5 * 5) * channels + i % channels;
        pixels[i] = (uint8_t)((noise[corner] & 0xf0) | (noise[i] & 15));
    }
    coded jpeg = {shape, MOST_BYTES, host_alloc(MOST_BYTES)};
    tjhandle encoder = tjInitCompress();
    require(tjCompress2(encoder, pixels, shape.width, 0, shape.height,
                        channels == 1 ? TJPF_GRAY : TJPF_RGB, &jpeg.bytes, &jpeg.size, sampling, 85,
                        flags | TJFLAG_NOREALLOC) == 0,
            "%s", tjGetErrorStr2(encoder));
    tjDestroy(encoder);
    free(noise);
    free(pixels);
    return jpeg;
}

static bool libjpeg_decodes(coded jpeg, uint8_t *pixels) {
    tjhandle decoder = tjInitDecompress();
    int status = tjDecompress2(decoder, jpeg.bytes, jpeg.size, pixels, 0, 0, 0,
                               jpeg.shape.channels == 1 ? TJPF_GRAY : TJPF_RGB, 0);
    tjDestroy(decoder);
    return status == 0;
}

static uint8_t *find_marker(coded jpeg, uint8_t code) {
    uint8_t *found = memmem(jpeg.bytes, jpeg.size, (uint8_t[]){0xff, code}, 2);
    require(found, "no marker %x", code);
    return found;
}

static void insert(coded *jpeg, size_t at, const void *bytes, size_t size) {
    memmove(jpeg->bytes + at + size, jpeg->bytes + at, jpeg->size - at);
    memcpy(jpeg->bytes + at, bytes, size);
    jpeg->size += size;
}

Test(jpeg, a_thumbnail_hides_neither_the_size_nor_a_cut) {
    uint64_t seed = 1;
    coded jpeg = encode_picture(&seed, (rc_frame_shape){20, 30, 3}, TJSAMP_420, 0);
    coded small = encode_picture(&seed, (rc_frame_shape){4, 6, 1}, TJSAMP_GRAY, 0);
    insert(&jpeg, 2, small.bytes, small.size);
    insert(&jpeg, 2, (uint8_t[]){0xff, 0xe1, (small.size + 2) >> 8, (small.size + 2) & 255}, 4);
    size_t length;
    rc_frame_shape shape;
    cr_assert(rc_jpeg_length(jpeg.bytes, MOST_BYTES, &length, NULL) && length == jpeg.size);
    cr_assert(rc_jpeg_measure(jpeg.bytes, MOST_BYTES, &shape, NULL));
    cr_assert(shape.height == 20 && shape.width == 30 && shape.channels == 3);
    uint8_t pixels[20 * 30 * 3];
    for (size_t cut = jpeg.size; cut-- > 0;) {
        jpeg.bytes[cut] = 0;
        for (size_t size = cut; size <= jpeg.size; size += jpeg.size - cut) {
            uint8_t *exact = memcpy(host_alloc(size), jpeg.bytes, size);
            require(!rc_jpeg_length(exact, size, &length, NULL) &&
                        !rc_jpeg_decode(exact, size, jpeg.shape, pixels, NULL),
                    "a cut at %zu of %zu passed", cut, size);
            free(exact);
        }
    }
    free(jpeg.bytes);
    free(small.bytes);
}

/* JPEG has no checksum, so some damage leaves a valid JPEG of another picture. */
Test(jpeg, validation_finds_all_the_damage_that_libjpeg_finds_and_more) {
    uint64_t seed = 2;
    coded jpeg = encode_picture(&seed, (rc_frame_shape){96, 128, 3}, TJSAMP_420, 0);
    uint8_t *sound = memcpy(host_alloc(jpeg.size), jpeg.bytes, jpeg.size);
    uint8_t *pixels = host_alloc(rc_frame_bytes(jpeg.shape));
    int only_by_validation = 0;
    for (int trial = 0; trial < 2000; trial++) {
        size_t size = 1 + random_bits(&seed) % 8, at = random_bits(&seed) % (jpeg.size - size);
        uint64_t damage = trial % 8 ? random_bits(&seed) : 0x00ff00ff00ff00ff;
        memcpy(jpeg.bytes, sound, jpeg.size);
        memcpy(jpeg.bytes + at, &damage, size);
        bool plain = false,
             passes = rc_jpeg_validate(jpeg.bytes, jpeg.size, jpeg.shape, &plain, NULL);
        rc_frame_shape shape;
        if (!rc_jpeg_measure(jpeg.bytes, jpeg.size, &shape, NULL) ||
            memcmp(&shape, &jpeg.shape, sizeof shape) != 0) {
            require(!passes, "another shape passed");
            continue;
        }
        bool decodes = libjpeg_decodes(jpeg, pixels);
        require(decodes || !passes || !plain, "%zu bytes at %zu passed", size, at);
        only_by_validation += decodes && !passes;
    }
    cr_assert_gt(only_by_validation, 20);
    free(pixels);
    free(sound);
    free(jpeg.bytes);
}

enum { PLAIN_KINDS = 8, KINDS = PLAIN_KINDS + 5 };

static void encode_kinds(coded kinds[KINDS]) {
    uint64_t seed = 3;
    rc_frame_shape usual = {48, 64, 3};
    coded *next = kinds;
    *next++ = encode_picture(&seed, usual, TJSAMP_420, 0);
    *next++ = encode_picture(&seed, usual, TJSAMP_422, 0);
    *next++ = encode_picture(&seed, usual, TJSAMP_440, 0);
    *next++ = encode_picture(&seed, (rc_frame_shape){33, 47, 1}, TJSAMP_GRAY, 0);
    *next++ = encode_picture(&seed, usual, TJSAMP_444, 0);
    *next++ = encode_picture(&seed, (rc_frame_shape){33, 47, 3}, TJSAMP_420, 0);
    *next++ = encode_picture(&seed, (rc_frame_shape){1, 1, 3}, TJSAMP_420, 0);
    setenv("TJ_RESTART", "1B", 1);
    *next++ = encode_picture(&seed, usual, TJSAMP_420, 0);
    unsetenv("TJ_RESTART");
    find_marker(next[-1], 0xd7);

    *next++ = encode_picture(&seed, usual, TJSAMP_411, 0);
    *next++ = encode_picture(&seed, usual, TJSAMP_420, TJFLAG_PROGRESSIVE);
    /* As webcams send them: without the standard Huffman tables, and padded. */
    *next = encode_picture(&seed, usual, TJSAMP_422, 0);
    for (int table = 0; table < 4; table++)
        find_marker(*next, 0xc4)[1] = 0xfe;
    *++next = encode_picture(&seed, usual, TJSAMP_420, 0);
    insert(next, next->size - 2, "", 1);
    /* Adobe's segment in place of JFIF's declares the channels to be RGB. */
    *++next = encode_picture(&seed, usual, TJSAMP_444, 0);
    find_marker(*next, 0xe0)[1] = 0xee;
    memcpy(find_marker(*next, 0xee) + 4, "Adobe\0\x64\0\0\0\0\0", 12);
}

/* Decodes `copies` of each of the first `count` kinds in one call, and returns the last of each. */
static void decode_kinds(device *on, rc_decoder *decoder, const coded *kinds, size_t count,
                         size_t copies, uint8_t **decoded) {
    rc_jpeg jpegs[KINDS * COPIES];
    uint8_t verdicts[KINDS * COPIES] = {0};
    for (size_t i = 0; i < count * copies; i++) {
        const coded *kind = &kinds[i / copies];
        size_t bytes = rc_frame_bytes(kind->shape);
        uint8_t *pixels = output_alloc(on, bytes, 0);
        jpegs[i] = (rc_jpeg){kind->bytes,
                             kind->size,
                             kind->shape,
                             pixels,
                             on->backend->is_gpu ? host_alloc(bytes) : pixels,
                             &verdicts[i]};
    }
    rc_jpeg_list list = {on->queue, jpegs, (int32_t)(count * copies), 0};
    require(on->backend->ops->decode(decoder, &list, &on->error), "%s", on->error.message);
    for (size_t i = 0; i < count * copies; i++) {
        if (i % copies == copies - 1)
            decoded[i / copies] =
                output_fetch(on, jpegs[i].pixels, rc_frame_bytes(jpegs[i].shape), "pixels");
        require(count == 1 || verdicts[i] == (i / copies < PLAIN_KINDS ? RC_VERDICT_PLAIN
                                                                       : RC_VERDICT_LIBJPEG),
                "kind %zu has verdict %d", i / copies, verdicts[i]);
        if (on->backend->is_gpu)
            free(jpegs[i].host_pixels);
    }
    free_all(on);
}

static void check_damage_is_named(device *on, rc_decoder *decoder, coded sound, coded damaged) {
    memset(damaged.bytes + damaged.size - 300, 0, 200);
    uint8_t verdicts[2] = {0}, *host = host_alloc(2 * rc_frame_bytes(sound.shape));
    uint8_t *pixels = device_alloc(on, rc_frame_bytes(sound.shape));
    rc_jpeg jpegs[] = {{sound.bytes, sound.size, sound.shape, pixels, host, verdicts},
                       {damaged.bytes, damaged.size, damaged.shape, pixels,
                        host + rc_frame_bytes(sound.shape), verdicts + 1}};
    rc_jpeg_list list = {on->queue, jpegs, 2, -1};
    for (int again = 0; again < 2; again++)
        cr_assert(!on->backend->ops->decode(decoder, &list, &on->error) &&
                  on->error.status == RC_ERROR_DATA && list.damaged == 1);
    free(host);
}

static void check_decoder(device *on, bool shun_hardware, const char *name, int levels) {
    rc_decoder_options options = {NULL, MOST_BYTES, SIZE_MAX, shun_hardware};
    rc_decoder *decoder;
    require(rc_pool_open(3, &options.pool, &on->error) &&
                on->backend->ops->decoder_open(on->backend, &options, &decoder, &on->error),
            "%s", on->error.message);
    require(strstr(decoder->name, name), "the decoder is %s", decoder->name);
    coded kinds[KINDS];
    uint8_t *together[KINDS], *alone, wanted[48 * 64 * 3];
    encode_kinds(kinds);
    decode_kinds(on, decoder, kinds, KINDS, COPIES, together);
    for (size_t k = 0; k < KINDS; k++) {
        size_t bytes = rc_frame_bytes(kinds[k].shape);
        decode_kinds(on, decoder, &kinds[k], 1, 1, &alone);
        require(memcmp(alone, together[k], bytes) == 0, "kind %zu depends on its company", k);
        require(libjpeg_decodes(kinds[k], wanted), "kind %zu is no JPEG", k);
        for (size_t i = 0; i < bytes; i++)
            require(abs(alone[i] - wanted[i]) <= (k < PLAIN_KINDS ? levels : 0),
                    "kind %zu, byte %zu: %d is not %d", k, i, alone[i], wanted[i]);
        free(alone);
        free(together[k]);
    }
    check_damage_is_named(on, decoder, kinds[0], kinds[1]);
    check_damage_is_named(on, decoder, kinds[0], kinds[PLAIN_KINDS + 1]);
    for (size_t k = 0; k < KINDS; k++)
        free(kinds[k].bytes);
    on->backend->ops->decoder_close(decoder);
    rc_pool_close(options.pool);
    close_device(on);
}

Test(cpu_decoder, is_libjpeg) {
    check_decoder(open_cpu(), false, "libjpeg-turbo", 0);
}

Test(cuda_decoder, is_close_to_libjpeg) {
    check_decoder(open_gpu(), false, "nvJPEG with", 3);
}

Test(cuda_decoder, is_close_to_libjpeg_without_the_hardware) {
    check_decoder(open_gpu(), true, "nvJPEG without", 3);
}

Test(cuda_decoder, is_libjpeg_without_the_library) {
    setenv("RC_NVJPEG", "none", 1);
    check_decoder(open_gpu(), false, "libjpeg-turbo, since RC_NVJPEG", 0);
}

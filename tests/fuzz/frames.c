/* Encoded frames. A row is sniffed, trimmed and decoded, or refused as data with a message. */
#include "daemon/codecs/sniffer.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_BYTES = 1 << 20 };

bool fuzz_one(const uint8_t *data, size_t size) {
    rc_sniffer seen = {0};
    rc_packet packet = {data, size};
    rc_error error = {0};
    bool ok = rc_sniffer_add(&seen, packet, &error);
    if (ok && (!seen.codec || rc_row_bytes(&seen.row) > MOST_BYTES))
        return false;
    void *pixels = ok ? malloc(rc_row_bytes(&seen.row)) : NULL;
    ok = pixels && seen.codec->trim(&packet, &error) &&
         rc_codec_decode(seen.codec, packet, &seen.row, pixels, &error);
    HOLD(ok ? packet.size <= size : error.status == RC_ERROR_DATA && error.message[0]);
    free(pixels);
    return ok;
}

/* Wire messages. What decodes encodes to the bytes that it came from, and no less of it decodes. */
#include "proto/wire.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

bool fuzz_one(const uint8_t *data, size_t size) {
    rc_message message;
    rc_error error = {0};
    if (!rc_message_decode(data, size, &message, &error)) {
        HOLD(error.status == RC_ERROR_PROTOCOL && error.message[0]);
        return false;
    }
    for (uint32_t i = 0; message.type == RC_MESSAGE_OPENED && i < message.opened.tensor_count; i++)
        rc_tensor_sample_bytes(&message.opened.tensors[i]);
    /* A later release may add fields at the end. */
    size_t length = rc_message_encode(&message, NULL);
    uint8_t *again = malloc(length);
    HOLD(again && length <= size);
    for (size_t i = 0; i < length; i++)
        again[i] = (uint8_t)~data[i];
    HOLD(rc_message_encode(&message, again) == length && memcmp(again, data, length) == 0);
    rc_message_release(&message);
    HOLD(!rc_message_decode(again, length - 1, &message, &error));
    free(again);
    return true;
}

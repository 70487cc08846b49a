#include "kernels/cpu/image/image.h"

#include <stdlib.h>

bool rc_cpu_decoder_open(rc_backend *backend, const rc_decoder_options *options,
                         rc_decoder **decoder, rc_error *error) {
    rc_decoder *opened = malloc(sizeof *opened);
    if (!opened)
        return rc_fail_memory(error);
    *opened = (rc_decoder){.backend = backend, .pool = options->pool, .name = "libjpeg-turbo"};
    *decoder = opened;
    return true;
}

void rc_cpu_decoder_close(rc_decoder *decoder) {
    free(decoder);
}

bool rc_cpu_decode(rc_decoder *decoder, rc_jpeg_list *list, rc_error *error) {
    return rc_validate_jpegs(decoder->pool, list, error) &&
           rc_decode_on_host(decoder->pool, list, true, error);
}

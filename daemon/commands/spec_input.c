#include "daemon/commands/spec_input.h"

#include "client/c/spec_file.h"

#include <stdlib.h>

bool rc_spec_input_read(const char *path, rc_spec_input *input, rc_error *error) {
    *input =
        (rc_spec_input){.request = {.batch_size = 1, .world = 1, .delivery = RC_DELIVER_PAYLOADS}};
    return rc_read_spec(&(rc_options){.spec_path = path}, &input->request, &input->storage, error);
}

void rc_spec_input_free(rc_spec_input *input) {
    free(input->storage);
    *input = (rc_spec_input){0};
}

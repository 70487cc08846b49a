/* Takes the CUDA back end's place in a build without the toolkit. */
#include "kernels/backend.h"

bool rc_backend_open_cuda(int gpu, rc_backend **backend, rc_error *error) {
    (void)backend;
    return rc_fail(error, RC_ERROR_DEVICE,
                   "cannot use GPU %d: this robocached was built without CUDA", gpu);
}

/* The CUDA back end as a guest in a framework's process. */
#include "kernels/cuda/driver.h"
#include "tests/kernels/harness.h"

#include <pthread.h>

#define require_cuda(call) require((call) == cudaSuccess, #call " failed")

/* Two rows, 0 and 8, at times 0 and 1, and one target at 0.25. */
static rc_resample small_job(device *on) {
    const float *inputs = upload(on, (const float[]){0, 8, 0, 1, 0.25f}, 5 * sizeof(float), 0);
    void *out = output_alloc(on, sizeof(float), 0);
    return (rc_resample){inputs, inputs + 2, inputs + 4, out, 1, 2, 1, 1, RC_FLOAT32, RC_FLOAT32};
}

static void check_small_job(device *on, const rc_resample *job) {
    require_cuda(cudaDeviceSynchronize());
    float *out = output_fetch(on, job->out, sizeof *out, "small job");
    cr_assert_eq(*out, 2);
    free(out);
}

Test(cuda, opens_and_resamples_during_graph_capture) {
    device *on = open_gpu();
    rc_resample job = small_job(on);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    rc_backend *guest;
    require_cuda(cudaStreamCreate(&stream));
    require_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    require(rc_backend_open_cuda(0, &guest, &on->error) &&
                guest->ops->resample(guest, stream, &job, RC_KERNEL_AUTO, &on->error),
            "%s", on->error.message);
    require_cuda(cudaStreamEndCapture(stream, &graph));
    require_cuda(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    require_cuda(cudaGraphLaunch(runnable, stream));
    check_small_job(on, &job);
    require_cuda(cudaGraphExecDestroy(runnable));
    require_cuda(cudaGraphDestroy(graph));
    require_cuda(cudaStreamDestroy(stream));
    guest->ops->close(guest);
    close_device(on);
}

Test(cuda, opens_again_after_closing) {
    for (int round = 0; round < 2; round++) {
        device *on = open_gpu();
        rc_resample job = small_job(on);
        require(resample_and_wait(on, &job, RC_KERNEL_AUTO), "%s", on->error.message);
        check_small_job(on, &job);
        close_device(on);
    }
}

typedef struct visit {
    rc_resample job;
    bool resampled, left_no_context;
} visit;

static void *visit_from_new_thread(void *argument) {
    visit *made = argument;
    rc_backend *guest;
    rc_driver driver;
    CUcontext context;
    if (!rc_backend_open_cuda(0, &guest, NULL))
        return NULL;
    made->resampled = guest->ops->resample(guest, NULL, &made->job, RC_KERNEL_AUTO, NULL);
    made->left_no_context =
        rc_driver_load(&driver, NULL) && driver.context_pop(&context) != CUDA_SUCCESS;
    guest->ops->close(guest);
    return NULL;
}

Test(cuda, leaves_the_calling_thread_as_it_was) {
    device *on = open_gpu();
    unsigned flags_before, flags_after;
    require_cuda(cudaGetDeviceFlags(&flags_before));
    visit made = {.job = small_job(on)};
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, visit_from_new_thread, &made), 0);
    pthread_join(thread, NULL);
    cr_assert(made.resampled);
    cr_assert(made.left_no_context);
    check_small_job(on, &made.job);
    require_cuda(cudaGetDeviceFlags(&flags_after));
    cr_assert_eq(flags_before, flags_after);
    close_device(on);
}

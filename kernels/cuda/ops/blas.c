#include "kernels/cuda/ops/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#if __has_include(<cublasLt.h>)

#include <cublasLt.h>

/* The *Init_internal functions are what cublasLt.h calls for descriptors on the stack. */
struct rc_blas {
    pthread_mutex_t lock; /* for loading */
    bool tried;
    cublasLtHandle_t handle; /* NULL without the library */
    __typeof__(cublasLtCreate) *create;
    __typeof__(cublasLtDestroy) *destroy;
    __typeof__(cublasLtMatmulDescInit_internal) *init_product;
    __typeof__(cublasLtMatmulDescSetAttribute) *set_product;
    __typeof__(cublasLtMatrixLayoutInit_internal) *init_layout;
    __typeof__(cublasLtMatmulPreferenceInit_internal) *init_preference;
    __typeof__(cublasLtMatmulPreferenceSetAttribute) *set_preference;
    __typeof__(cublasLtMatmulAlgoGetHeuristic) *choose;
    __typeof__(cublasLtMatmul) *multiply;
};

typedef struct problem {
    cublasLtMatmulDescOpaque_t product;
    cublasLtMatrixLayoutOpaque_t weight, x, out;
    cublasLtMatmulPreferenceOpaque_t preference;
} problem;

#define TEXT(token) #token
#define LIBRARY_NAME(major) "libcublasLt.so." TEXT(major)

rc_blas *rc_blas_open(void) {
    rc_blas *blas = calloc(1, sizeof *blas);
    if (blas)
        pthread_mutex_init(&blas->lock, NULL);
    return blas;
}

void rc_blas_close(rc_blas *blas) {
    if (blas->handle)
        blas->destroy(blas->handle);
    pthread_mutex_destroy(&blas->lock);
    free(blas);
}

static const rc_symbol_place functions[] = {
    {"cublasLtCreate", offsetof(rc_blas, create)},
    {"cublasLtDestroy", offsetof(rc_blas, destroy)},
    {"cublasLtMatmulDescInit_internal", offsetof(rc_blas, init_product)},
    {"cublasLtMatmulDescSetAttribute", offsetof(rc_blas, set_product)},
    {"cublasLtMatrixLayoutInit_internal", offsetof(rc_blas, init_layout)},
    {"cublasLtMatmulPreferenceInit_internal", offsetof(rc_blas, init_preference)},
    {"cublasLtMatmulPreferenceSetAttribute", offsetof(rc_blas, set_preference)},
    {"cublasLtMatmulAlgoGetHeuristic", offsetof(rc_blas, choose)},
    {"cublasLtMatmul", offsetof(rc_blas, multiply)},
};

/* By this name the loader also finds the copy that a framework has brought into the process. */
static void load(rc_blas *blas) {
    void *library = dlopen(LIBRARY_NAME(CUBLAS_VER_MAJOR), RTLD_NOW | RTLD_LOCAL);
    cublasLtHandle_t handle;
    if (library &&
        !rc_find_symbols(library, functions, sizeof functions / sizeof *functions, blas) &&
        blas->create(&handle) == CUBLAS_STATUS_SUCCESS)
        blas->handle = handle;
}

/* Loading allocates, which would spoil a graph that is being captured. */
static bool is_ready(rc_blas *blas, cudaStream_t stream) {
    pthread_mutex_lock(&blas->lock);
    enum cudaStreamCaptureStatus capture;
    if (!blas->tried && cudaStreamIsCapturing(stream, &capture) == cudaSuccess &&
        capture == cudaStreamCaptureStatusNone) {
        blas->tried = true;
        load(blas);
    }
    bool ready = blas->handle;
    pthread_mutex_unlock(&blas->lock);
    return ready;
}

/* The library's matrices are column-major, so it computes the transposed result. */
static bool describe(const rc_blas *blas, const rc_op_job *job, problem *p) {
    cudaDataType type = job->dtype == RC_FLOAT32   ? CUDA_R_32F
                        : job->dtype == RC_FLOAT16 ? CUDA_R_16F
                                                   : CUDA_R_16BF;
    int32_t transpose = CUBLAS_OP_T;
    uint32_t epilogue = job->bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    cublasLtMatmulDesc_t product = &p->product;
    return !(
        blas->init_product(product, sizeof *product, CUBLAS_COMPUTE_32F, CUDA_R_32F) ||
        blas->set_product(product, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, sizeof transpose) ||
        blas->set_product(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue) ||
        blas->set_product(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &job->bias,
                          sizeof job->bias) ||
        blas->init_layout(&p->weight, sizeof p->weight, type, job->depth, job->width, job->depth) ||
        blas->init_layout(&p->x, sizeof p->x, type, job->depth, job->rows, job->x.row_stride) ||
        blas->init_layout(&p->out, sizeof p->out, type, job->width, job->rows,
                          job->out.row_stride));
}

static uint32_t alignment(const void *array, int64_t stride, rc_dtype dtype) {
    uint32_t low = (uint32_t)((uintptr_t)array | (uint64_t)stride * rc_dtype_size(dtype)) | 256;
    return low & -low;
}

static bool prefer(const rc_blas *blas, const rc_op_job *job,
                   cublasLtMatmulPreference_t preference) {
    uint32_t out = alignment(job->out.data, job->out.row_stride, job->dtype);
    const struct {
        cublasLtMatmulPreferenceAttributes_t name;
        uint32_t value;
    } limits[] = {
        /* The other schemes round partial sums to the output's type. */
        {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
         alignment(job->weight, job->depth, job->dtype)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
         alignment(job->x.data, job->x.row_stride, job->dtype)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, out},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, out},
    };
    uint64_t scratch = job->library_scratch_bytes;
    bool failed = blas->init_preference(preference, sizeof *preference) ||
                  blas->set_preference(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                       &scratch, sizeof scratch);
    for (size_t i = 0; !failed && i < sizeof limits / sizeof *limits; i++)
        failed = blas->set_preference(preference, limits[i].name, &limits[i].value,
                                      sizeof limits[i].value);
    return !failed;
}

bool rc_blas_linear(const rc_cuda_op *call) {
    const rc_op_job *job = call->job;
    rc_blas *blas = call->device->blas;
    /* There is no way to tell the library of a bias that is not aligned. */
    if (job->depth == 0 || job->x.row_stride < job->depth || (uintptr_t)job->bias % 16 != 0 ||
        !is_ready(blas, call->stream))
        return false;
    problem p;
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    const float one = 1, zero = 0;
    return describe(blas, job, &p) && prefer(blas, job, &p.preference) &&
           blas->choose(blas->handle, &p.product, &p.weight, &p.x, &p.out, &p.out, &p.preference, 1,
                        &best, &found) == CUBLAS_STATUS_SUCCESS &&
           found &&
           blas->multiply(blas->handle, &p.product, &one, job->weight, &p.weight, job->x.data, &p.x,
                          &zero, job->out.data, &p.out, job->out.data, &p.out, &best.algo,
                          job->library_scratch, job->library_scratch_bytes,
                          call->stream) == CUBLAS_STATUS_SUCCESS;
}

#else /* a toolkit without the library's header */

rc_blas *rc_blas_open(void) {
    return malloc(1);
}

void rc_blas_close(rc_blas *blas) {
    free(blas);
}

bool rc_blas_linear(const rc_cuda_op *call) {
    (void)call;
    return false;
}

#endif

/* The image kernel on CUDA. A block takes a band of one frame's output rows, and a thread four
 * neighbouring pixels of it at a time, which it carries through all stages in registers. Under a
 * resize the block first filters down the columns, into shared memory. */
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/image/transform.h"
#include "kernels/image/pixel.h"

namespace {

constexpr int THREADS = 256;
constexpr int QUAD = 4;             /* pixels */
constexpr int QUADS_PER_THREAD = 3; /* without a resize, to spread the cost of starting */
constexpr int SHARED_BYTES =
    24 << 10; /* what a band should keep to, so that 8 blocks share an SM */

struct ImageWork {
    rc_image_job job;
    uint32_t bands, band_rows; /* in a frame, and in a band */
    uint32_t row_quads;
    uint32_t shared_pitch; /* fine values in a row of shared memory, a multiple of 4 */
    bool measure;          /* only add up each frame's grey */
};

template <int Channels> struct Quad { uint32_t at[QUAD][Channels]; };

template <typename T> struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Four { T at[4]; };

__device__ __forceinline__ uint32_t byte_of(uint32_t word, int index) {
    return __byte_perm(word, 0, 0x4440 + index);
}

/* Levels. Only the words that hold the first `valid` pixels are read. */
template <int Channels>
__device__ __forceinline__ Quad<Channels> load_quad(const uint8_t *first, uint32_t valid) {
    Quad<Channels> quad;
    uint32_t skew = (uintptr_t)first % 4, words[Channels + 1];
    const uint32_t *aligned = (const uint32_t *)(first - skew);
#pragma unroll
    for (int i = 0; i <= Channels; i++)
        words[i] = 4 * i < skew + valid * Channels ? __ldg(aligned + i) : 0;
#pragma unroll
    for (int i = 0; i < QUAD * Channels; i++)
        quad.at[i / Channels][i % Channels] =
            byte_of(__funnelshift_r(words[i / 4], words[i / 4 + 1], 8 * skew), i % 4);
    return quad;
}

/* Fills `rows` rows of shared memory, four bytes of the crop's row to a thread. */
template <bool Aligned>
__device__ __forceinline__ void filter_down(const ImageWork &work, const uint8_t *corner,
                                            uint32_t bytes, uint32_t top, uint32_t rows,
                                            uint16_t *columns) {
    const rc_image_axis &axis = work.job.recipe.rows;
    const int32_t *firsts = (const int32_t *)(work.job.tables + axis.firsts_at) + top;
    const uint16_t *weights = (const uint16_t *)(work.job.tables + axis.weights_at) + top;
    int64_t pitch = rc_crop_pitch(&work.job.recipe);
    uint32_t words = divide_up(bytes, 4u);
    for (uint32_t i = threadIdx.x; i < rows * words; i += THREADS) {
        uint32_t row = i / words, at = i % words * 4, sums[4] = {};
        const uint8_t *source = corner + __ldg(firsts + row) * pitch + at;
#pragma unroll 4
        for (int32_t k = 0; k < axis.taps; k++, source += pitch) {
            uint32_t weight = __ldg(weights + k * axis.pitch + row);
            if constexpr (Aligned) {
                uint32_t word = __ldg((const uint32_t *)source);
                for (int j = 0; j < 4; j++)
                    sums[j] += weight * byte_of(word, j);
            } else {
                Quad<1> four = load_quad<1>(source, min(bytes - at, 4u));
                for (int j = 0; j < 4; j++)
                    sums[j] += weight * four.at[j][0];
            }
        }
        Four<uint16_t> fine;
        for (int j = 0; j < 4; j++)
            fine.at[j] = (uint16_t)rc_fine_of_column_sum(sums[j]);
        *(Four<uint16_t> *)(columns + row * work.shared_pitch + at) = fine;
    }
}

/* Returns where the crop's first column lies in `columns`. Rows that all start equally far off a
 * word are read from that word on. */
__device__ __forceinline__ const uint16_t *filter_band(const ImageWork &work, const uint8_t *corner,
                                                       uint32_t top, uint32_t rows,
                                                       uint16_t *columns) {
    const rc_image_recipe &recipe = work.job.recipe;
    uint32_t bytes = recipe.columns.cropped * recipe.source.channels, skew = 0;
    if (rc_crop_pitch(&recipe) % 4 == 0) {
        skew = (uintptr_t)corner % 4;
        filter_down<true>(work, corner - skew, bytes + skew, top, rows, columns);
    } else {
        filter_down<false>(work, corner, bytes, top, rows, columns);
    }
    __syncthreads();
    return columns + skew;
}

/* Fine values. */
template <int Channels>
__device__ __forceinline__ Quad<Channels> filter_along(const ImageWork &work, const uint16_t *row,
                                                       uint32_t x) {
    const rc_image_axis &axis = work.job.recipe.columns;
    Four<int32_t> firsts = *(const Four<int32_t> *)(work.job.tables + axis.firsts_at + x * 4);
    const uint16_t *weights = (const uint16_t *)(work.job.tables + axis.weights_at) + x;
    Quad<Channels> quad = {};
#pragma unroll 1
    for (int32_t k = 0; k < axis.taps; k++) {
        Four<uint16_t> weight = *(const Four<uint16_t> *)(weights + k * axis.pitch);
#pragma unroll
        for (int p = 0; p < QUAD; p++)
            for (int c = 0; c < Channels; c++)
                quad.at[p][c] += (uint32_t)weight.at[p] * row[(firsts.at[p] + k) * Channels + c];
    }
#pragma unroll
    for (int p = 0; p < QUAD; p++)
        for (int c = 0; c < Channels; c++)
            quad.at[p][c] = rc_fine_of_row_sum(quad.at[p][c]);
    return quad;
}

template <int Channels> __device__ __forceinline__ void swap_red_and_blue(Quad<Channels> &quad) {
    if constexpr (Channels > 1) {
#pragma unroll
        for (int p = 0; p < QUAD; p++) {
            uint32_t blue = quad.at[p][0];
            quad.at[p][0] = quad.at[p][2];
            quad.at[p][2] = blue;
        }
    }
}

/* `Shift` makes the pixel's values fine. */
template <int Shift, int Channels>
__device__ __forceinline__ rc_colour colour_of(const uint32_t (&pixel)[Channels]) {
    return {(float)(pixel[0] << Shift), (float)(pixel[1 % Channels] << Shift),
            (float)(pixel[2 % Channels] << Shift)};
}

/* Leaves levels. */
template <int Shift, int Channels>
__device__ __forceinline__ void jitter_quad(Quad<Channels> &quad, rc_jitter jitter, float mean) {
#pragma unroll
    for (int p = 0; p < QUAD; p++) {
        rc_colour colour = rc_jitter_colour(colour_of<Shift>(quad.at[p]), Channels, jitter, mean);
        float values[] = {colour.r, colour.g, colour.b};
        for (int c = 0; c < Channels; c++)
            quad.at[p][c] = rc_level_of_fine(rc_round_fine(values[c]));
    }
}

template <typename T>
__device__ __forceinline__ void store_four(T *place, Four<T> four, uint32_t valid) {
    __builtin_assume(__isGlobal(place));
    if (valid >= 4 && (uintptr_t)place % alignof(Four<T>) == 0) {
        *(Four<T> *)place = four;
        return;
    }
#pragma unroll
    for (uint32_t i = 0; i < 4; i++)
        if (i < valid)
            place[i] = four.at[i];
}

/* `pixel` counts within the frame. */
template <typename T, int Channels>
__device__ __forceinline__ void store_quad(const ImageWork &work, const Quad<Channels> &quad,
                                           T *out, uint32_t pixel, uint32_t valid) {
    const rc_image_recipe &recipe = work.job.recipe;
    const T *table = (const T *)work.job.tables;
    T elements[QUAD][Channels];
#pragma unroll
    for (int p = 0; p < QUAD; p++)
        for (int c = 0; c < Channels; c++)
            elements[p][c] =
                sizeof(T) == 1 ? (T)quad.at[p][c] : __ldg(table + c * RC_LEVELS + quad.at[p][c]);
    uint32_t plane = recipe.rows.length * recipe.columns.length;
#pragma unroll
    for (uint32_t n = 0; n < Channels; n++) {
        Four<T> four;
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            four.at[i] = recipe.chw ? elements[i][n]
                                    : elements[(4 * n + i) / Channels][(4 * n + i) % Channels];
        if (recipe.chw)
            store_four(out + n * plane + pixel, four, valid);
        else if (4 * n < valid * Channels)
            store_four(out + pixel * Channels + 4 * n, four, valid * Channels - 4 * n);
    }
}

template <int Channels>
__device__ __forceinline__ void store_levels(const ImageWork &work, const Quad<Channels> &quad,
                                             void *out, uint32_t pixel, uint32_t valid) {
    int32_t size = work.job.recipe.element_size;
    if (size == 2)
        store_quad(work, quad, (uint16_t *)out, pixel, valid);
    else if (size == 4)
        store_quad(work, quad, (uint32_t *)out, pixel, valid);
    else if (size == 1)
        store_quad(work, quad, (uint8_t *)out, pixel, valid);
    else
        store_quad(work, quad, (unsigned long long *)out, pixel, valid);
}

template <int Channels, bool Resize>
__global__ void __launch_bounds__(THREADS) transform(const __grid_constant__ ImageWork work) {
    extern __shared__ __align__(8) uint16_t shared[];
    constexpr int TO_FINE = Resize ? 0 : RC_FINE_BITS;
    const rc_image_recipe &recipe = work.job.recipe;
    rc_job_frame *listed = work.job.frames + blockIdx.x / work.bands;
    const rc_job_frame frame = *listed;
    uint32_t top = blockIdx.x % work.bands * work.band_rows, width = recipe.columns.length;
    uint32_t rows = min(work.band_rows, recipe.rows.length - top);
    if (top == 0 && threadIdx.x == 0 && frame.mask)
        *frame.mask = frame.is_pad;

    const uint8_t *corner = rc_crop_corner(&recipe, &frame);
    const uint16_t *columns = nullptr;
    if (Resize && frame.pixels)
        columns = filter_band(work, corner, top, rows, shared);
    bool jitter = Channels < 4 && recipe.jitter && frame.pixels;
    float mean = jitter ? rc_mean_grey(&recipe, frame.grey_sum) : 0;
    uint32_t grey = 0;

    for (uint32_t i = threadIdx.x; i < rows * work.row_quads; i += THREADS) {
        uint32_t row = i / work.row_quads, x = i % work.row_quads * QUAD;
        uint32_t valid = min(width - x, QUAD);
        Quad<Channels> quad = {};
        if (frame.pixels && Resize)
            quad = filter_along<Channels>(work, columns + row * work.shared_pitch, x);
        else if (frame.pixels)
            quad = load_quad<Channels>(corner + (top + row) * rc_crop_pitch(&recipe) + x * Channels,
                                       valid);
        if (frame.bgr)
            swap_red_and_blue(quad);
        if constexpr (Channels < 4) {
            if (work.measure) {
#pragma unroll
                for (uint32_t p = 0; p < QUAD; p++)
                    if (p < valid)
                        grey +=
                            rc_jitter_grey(colour_of<TO_FINE>(quad.at[p]), Channels, frame.jitter);
                continue;
            }
            if (jitter)
                jitter_quad<TO_FINE>(quad, frame.jitter, mean);
        }
        if (Resize && !jitter)
            for (int p = 0; p < QUAD; p++)
                for (int c = 0; c < Channels; c++)
                    quad.at[p][c] = rc_level_of_fine(quad.at[p][c]);
        store_levels(work, quad, frame.out, (top + row) * width + x, valid);
    }
    if (work.measure) {
        /* In halves, since a warp's sum may need more than 32 bits. */
        unsigned long long high = __reduce_add_sync(ALL_LANES, grey >> 16);
        uint32_t low = __reduce_add_sync(ALL_LANES, grey & 0xffff);
        if (threadIdx.x % WARP == 0)
            atomicAdd(&listed->grey_sum, (high << 16) + low);
    }
}

template <int Channels> auto kernel_for(bool resize) {
    return resize ? transform<Channels, true> : transform<Channels, false>;
}

ImageWork divide_work(const rc_image_job &job) {
    const rc_image_recipe &recipe = job.recipe;
    ImageWork work = {};
    work.job = job;
    work.row_quads = divide_up<uint32_t>(recipe.columns.length, QUAD);
    uint32_t height = recipe.rows.length, rows = THREADS * QUADS_PER_THREAD / work.row_quads;
    if (recipe.resize) {
        work.shared_pitch = divide_up(recipe.columns.cropped * recipe.source.channels + 3, 4) * 4;
        rows = min(THREADS / work.row_quads, SHARED_BYTES / (2 * work.shared_pitch));
    }
    work.bands = divide_up(height, clamp(rows, 1u, height));
    work.band_rows = divide_up(height, work.bands);
    return work;
}

} // namespace

cudaError_t rc_cuda_transform(const rc_image_job *job, cudaStream_t stream) {
    const rc_image_recipe &recipe = job->recipe;
    ImageWork work = divide_work(*job);
    auto kernel = recipe.source.channels == 3   ? kernel_for<3>(recipe.resize)
                  : recipe.source.channels == 4 ? kernel_for<4>(recipe.resize)
                                                : kernel_for<1>(recipe.resize);
    size_t shared_bytes = (size_t)work.band_rows * work.shared_pitch * sizeof(uint16_t);
    cudaError_t status = cudaSuccess;
    /* Contrast needs the mean of a whole frame, so a first pass measures that and writes nothing.
     */
    for (int pass = recipe.contrast ? 0 : 1; pass < 2 && status == cudaSuccess; pass++) {
        work.measure = pass == 0;
        status = launch(kernel, job->count * work.bands, THREADS, shared_bytes, stream, work);
    }
    return status;
}

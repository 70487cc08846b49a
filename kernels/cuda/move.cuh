/* How a warp of the gather turns picked rows into output. A Mover says what happens to one unit of
 * a row; stream() spreads the units over the lanes; carry_out() chooses the widest Mover that fits.
 */
#pragma once

#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/vector.cuh"

/* One target's row of one part. */
struct __align__(16) Move {
    const char *source; /* NULL blanks the row */
    const char *next;   /* at weight 0, `source` again */
    char *out;
    double weight;
    rc_dtype from;
};

/* The moves of a warp, and what they have in common. Sizes are in elements. */
struct Moves {
    Move *list; /* in shared memory, one for each lane */
    uint32_t count;
    uint32_t begin, elements; /* the slice of each row to do */
    uint32_t width;           /* of a source row */
    uint32_t run, out_run;    /* as in rc_part; `run` is 0 where the row is one stretch */
    rc_dtype to;
};

/* Moves bits, for rows that need no arithmetic. */
template <int Bytes> struct Copier {
    static constexpr int IN_FLIGHT = 4;
    Bits<Bytes> bits;

    __device__ void load(const Moves &, const Move &move, uint32_t unit) {
        bits = move.source ? __ldg((const Bits<Bytes> *)move.source + unit) : Bits<Bytes>{};
    }
    __device__ void store(const Moves &, const Move &move, uint32_t place) const {
        store_global((Bits<Bytes> *)move.out + place, bits);
    }
};

/* Blends and converts `Count` elements, for a common pair of types. */
template <rc_dtype From, rc_dtype To, int Count> struct Blender {
    using Source = Vector<From, Count>;
    static constexpr int IN_FLIGHT = sizeof(Source) == 16 ? 2 : 4;
    Source a, b;

    __device__ void load(const Moves &, const Move &move, uint32_t unit) {
        const Source *source = (const Source *)move.source + unit;
        const Source *next = (const Source *)move.next + unit;
        a = move.source ? __ldg(source) : Source{};
        b = move.source ? __ldg(next) : Source{};
    }
    __device__ void store(const Moves &, const Move &move, uint32_t place) const {
        Vector<To, Count> *out = (Vector<To, Count> *)move.out + place;
        if constexpr (From == RC_FLOAT64) {
            double ends[] = {__hiloint2double(a.y, a.x), __hiloint2double(b.y, b.x)};
            double value =
                move.weight != 0 ? rc_lerp_double(ends[0], ends[1], move.weight) : ends[0];
            store_global(out, rc_float_bits((float)value));
        } else {
            float weight = move.weight != 0 ? (float)move.weight : HOLD;
            float check = 0;
            Vector<To, Count> result = blend_finite<From, To, Count>(a, b, weight, check);
            if (__builtin_expect(check != 0, 0))
                result = blend_non_finite<From, To, Count>(a, b, weight);
            store_global(out, result);
        }
    }
};

/* One element of any type, which may differ from move to move. */
struct AnyBlender {
    static constexpr int IN_FLIGHT = 1;
    uint32_t element;

    __device__ void load(const Moves &, const Move &, uint32_t unit) {
        element = unit;
    }
    __device__ void store(const Moves &moves, const Move &move, uint32_t place) const {
        rc_blend blend = {move.source, move.next, move.weight, move.from, moves.to};
        rc_blend_write(&blend, element, move.out, place);
    }
};

/* A unit is 2^`shift` elements. Each lane loads several units before it stores the first. */
template <typename Mover> __device__ __forceinline__ void stream(const Moves &moves, int shift) {
    uint32_t first = moves.begin >> shift, units = moves.elements >> shift;
    uint32_t run = moves.run >> shift, skip = (moves.out_run - moves.run) >> shift;
    uint32_t total = moves.count * units;
    SmallDivisor by_units(units);
#pragma unroll 1
    for (uint32_t base = threadIdx.x % WARP; base < total; base += Mover::IN_FLIGHT * WARP) {
        Mover movers[Mover::IN_FLIGHT];
#pragma unroll
        for (int u = 0; u < Mover::IN_FLIGHT; u++) {
            uint32_t i = min(base + u * WARP, total - 1), target = by_units.divide(i);
            movers[u].load(moves, moves.list[target], first + i - target * units);
        }
#pragma unroll
        for (int u = 0; u < Mover::IN_FLIGHT; u++) {
            uint32_t i = base + u * WARP, target = by_units.divide(i);
            if (i >= total)
                break;
            uint32_t place = first + i - target * units;
            if (run > 0)
                place += place / run * skip;
            movers[u].store(moves, moves.list[target], place);
        }
    }
}

__device__ __forceinline__ void stream_copies(const Moves &moves, int bytes) {
    int shift = __ffs(bytes) - __ffs(rc_element_size(moves.to));
    if (bytes == 16)
        stream<Copier<16>>(moves, shift);
    else if (bytes == 8)
        stream<Copier<8>>(moves, shift);
    else if (bytes == 4)
        stream<Copier<4>>(moves, shift);
    else if (bytes == 2)
        stream<Copier<2>>(moves, shift);
    else
        stream<Copier<1>>(moves, shift);
}

__device__ __forceinline__ void stream_blends(const Moves &moves, rc_dtype from, bool in_fours) {
    rc_dtype to = moves.to;
    if (from == RC_FLOAT64 && to == RC_FLOAT32)
        stream<Blender<RC_FLOAT64, RC_FLOAT32, 1>>(moves, 0);
    else if (from == RC_FLOAT32 && to == RC_FLOAT32 && in_fours)
        stream<Blender<RC_FLOAT32, RC_FLOAT32, 4>>(moves, 2);
    else if (from == RC_FLOAT32 && to == RC_FLOAT32)
        stream<Blender<RC_FLOAT32, RC_FLOAT32, 1>>(moves, 0);
    else if (from == RC_UINT8 && to == RC_FLOAT32 && in_fours)
        stream<Blender<RC_UINT8, RC_FLOAT32, 4>>(moves, 2);
    else if (from == RC_UINT8 && to == RC_FLOAT16 && in_fours)
        stream<Blender<RC_UINT8, RC_FLOAT16, 4>>(moves, 2);
    else if (from == RC_UINT8 && to == RC_BFLOAT16 && in_fours)
        stream<Blender<RC_UINT8, RC_BFLOAT16, 4>>(moves, 2);
    else
        stream<AnyBlender>(moves, 0);
}

/* The whole warp calls it, each lane with the move that it has picked. */
__device__ __forceinline__ void carry_out(const Moves &moves, Move mine) {
    if (!mine.source)
        mine.weight = 0;
    __syncwarp(); /* the last part's moves are done with */
    moves.list[threadIdx.x % WARP] = mine;
    __syncwarp();

    /* The most elements that stay aligned in every row. Sources follow from the width, since a
     * track's rows start on 16 bytes. */
    int size = rc_element_size(moves.to);
    uint32_t sizes = moves.width | moves.run | (moves.run > 0 ? moves.out_run : 0);
    uint32_t misaligned = __reduce_or_sync(ALL_LANES, (uint32_t)(uintptr_t)mine.out);
    int bytes = alignment_of(misaligned | sizes * size);

    rc_dtype from = moves.list[0].from;
    if (__all_sync(ALL_LANES, mine.weight == 0 && mine.from == moves.to))
        stream_copies(moves, bytes);
    else /* RC_DTYPE_COUNT stands for a mix of types */
        stream_blends(moves, __all_sync(ALL_LANES, mine.from == from) ? from : RC_DTYPE_COUNT,
                      bytes >= 4 * size);
}

/* How a block of the staged gather writes column ops, once it has picked their rows. Numbers go
 * along the row, so that accesses are coalesced. Rotations go across the targets, so that a warp's
 * lanes do the same arithmetic. */
#pragma once

#include "kernels/cuda/grid.cuh"
#include "kernels/matrix.h"

namespace {

constexpr uint32_t THREADS = 128;
constexpr uint32_t BLOCK_ELEMENTS = 2048; /* of output, at most */

/* How one output is shared out. */
struct Blocks {
    rc_output output;
    int64_t end;       /* of this output's blocks, among those of the launch */
    uint32_t shift;    /* a block has 2^shift targets */
    uint32_t lines;    /* of a row */
    uint32_t slices;   /* of a row; above 1, a block has one target */
    uint32_t readings; /* of a target: its own parts, its bases, and under delta the step before */
    uint32_t words;    /* of a target, in shared memory */
};

struct Target {
    const rc_program *program;
    char *row; /* in the slot */
    int32_t step;
};

/* In shared memory each Target is followed by its readings, and then by any spans. They take an odd
 * number of 8-byte words, which puts neighbouring targets in different banks. */
static_assert(sizeof(Target) % 16 == 8 && sizeof(rc_reading) % 16 == 0 &&
              sizeof(rc_row_span) % 16 == 0);
extern __shared__ uint64_t shared_words[];

uint32_t target_words(const rc_output &output, uint32_t readings) {
    size_t each = sizeof(rc_reading) + (output.has_spans ? sizeof(rc_row_span) : 0);
    return (sizeof(Target) + readings * each) / sizeof(uint64_t);
}

/* A block's share of the work. */
struct StagedTile {
    const Blocks &blocks;
    uint32_t count; /* of targets */
    uint32_t slice;

    __device__ Target &target(uint32_t own) const {
        return *(Target *)(shared_words + own * blocks.words);
    }
    __device__ rc_reading *readings(uint32_t own) const {
        return (rc_reading *)(&target(own) + 1);
    }
    __device__ rc_row_span *spans(uint32_t own) const {
        return (rc_row_span *)(readings(own) + blocks.readings);
    }
};

/* A pose's first column op brings the other three with it, since they share their base. Without
 * `Any`, here and below, there is no code for matrices, spans or planes. */
template <bool Turns, bool Any>
__device__ __forceinline__ void write_op(const StagedTile &tile, uint32_t own, uint32_t line,
                                         const rc_column_op *op) {
    const rc_output &output = tile.blocks.output;
    const Target &target = tile.target(own);
    const rc_program *program = target.program;
    rc_readings readings = {tile.readings(own),
                            Any && output.has_spans ? tile.spans(own) : nullptr};
    __builtin_assume(__isGlobal(program) && __isGlobal(target.row));
    bool before = op->relative == RC_RELATIVE_DELTA && target.step > 0;
    rc_readings from =
        rc_readings_from(readings, output.part_count + (before ? output.base_count : 0));
    bool is_matrix = Turns && Any && rc_column_op_is_matrix(program, op);
    rc_base base = is_matrix ? rc_matrix_base(op, from, before, line)
                             : rc_column_op_base(op, Turns, from, before, line);
    rc_line_output out = {target.row, (int64_t)line * output.run, 1, (rc_dtype)output.dtype,
                          Any ? rc_program_first_scale(program, line) : 0};
    if (is_matrix) {
        rc_matrix_write(program, op, readings, line, &base, out, output.run);
        return;
    }
    if constexpr (Turns) {
        if (op->relative == RC_RELATIVE_SE3) {
            double position[3];
            rc_pose_position(op, readings, line, &base, position);
#pragma unroll
            for (int axis = 0; axis < 3; axis++)
                rc_column_op_write_value(program, op++, readings, position[axis], out);
        }
        if (!rc_column_op_write_unchanged(program, op, readings, line, out))
            rc_column_op_write_rotation(program, op, readings, line, &base, out);
    } else {
        rc_column_op_write(program, op, false, readings, line, &base, out);
    }
}

/* rc_column_op_write() for a plain number that is only normalised, at every `stride`-th target. */
template <typename From>
__device__ __forceinline__ void normalise_column(const StagedTile &tile, uint32_t first,
                                                 uint32_t stride, uint32_t line,
                                                 const rc_column_op &op) {
    constexpr uint32_t IN_FLIGHT = 4;
    const rc_output &output = tile.blocks.output;
    const rc_reading &usual = tile.readings(0)[op.own.part];
    rc_scale scale = tile.target(0).program->scales[op.column];
    uint32_t source = line * usual.columns + op.own.column, next = source + usual.width;
    uint32_t out = line * output.run + op.column;
#pragma unroll 1
    for (; first < tile.count; first += IN_FLIGHT * stride) {
        From a[IN_FLIGHT], b[IN_FLIGHT];
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; i++) {
            const rc_reading &reading =
                tile.readings(min(first + i * stride, tile.count - 1))[op.own.part];
            a[i] = __ldg((const From *)reading.row + source);
            b[i] = __ldg((const From *)reading.row + (reading.weight != 0 ? next : source));
        }
#pragma unroll
        for (uint32_t i = 0, own = first; i < IN_FLIGHT && own < tile.count; i++, own += stride) {
            const rc_reading &reading = tile.readings(own)[op.own.part];
            double value = reading.weight == 0 || reading.weight == 1
                               ? b[i]
                               : rc_lerp_double(a[i], b[i], reading.weight);
            store_global((float *)tile.target(own).row + out,
                         (float)rc_scaled(reading.blank ? 0 : value, &scale));
        }
    }
}

/* For a tile whose targets all have one program and the same types. */
__device__ __forceinline__ bool try_normalising(const StagedTile &tile, uint32_t first,
                                                uint32_t stride, uint32_t line, rc_column_op op) {
    if (!tile.target(0).program->scales || tile.blocks.output.dtype != RC_FLOAT32 ||
        op.own.kind != RC_KIND_PLAIN || op.relative != RC_RELATIVE_NONE)
        return false;
    uint8_t from = tile.readings(0)[op.own.part].dtype;
    if (from == RC_FLOAT32)
        normalise_column<float>(tile, first, stride, line, op);
    else if (from == RC_FLOAT64)
        normalise_column<double>(tile, first, stride, line, op);
    return from == RC_FLOAT32 || from == RC_FLOAT64;
}

/* Each thread keeps to one of a line's numbers, or to one column of the zeros after them, and walks
 * down the targets. */
template <bool Any>
__device__ __forceinline__ void write_numbers(const StagedTile &tile, bool alike) {
    const rc_output &output = tile.blocks.output;
    const rc_program &usual = *tile.target(0).program;
    uint32_t numbers = usual.op_count - usual.turn_count;
    uint32_t per_line = alike ? numbers + output.run - usual.columns : output.run;
    uint32_t per_row = tile.blocks.lines * per_line, across = clamp(per_row, 1u, THREADS);
    uint32_t stride = THREADS / across, first = threadIdx.x / across;
    if (first >= min(stride, tile.count))
        return;
    uint32_t begin = tile.slice * BLOCK_ELEMENTS, end = min(begin + BLOCK_ELEMENTS, per_row);
    bool by_column = alike && !(Any && (output.has_spans || usual.plane_lines));
    for (uint32_t i = begin + threadIdx.x % across; i < end; i += THREADS) {
        uint32_t line = i / per_line, number = i % per_line;
        if (by_column && number < numbers && tile.count > stride &&
            try_normalising(tile, first, stride, line, usual.ops[usual.turn_count + number]))
            continue;
        for (uint32_t own = first; own < tile.count; own += stride) {
            const Target &target = tile.target(own);
            const rc_program &program = *target.program;
            int32_t beyond = (int32_t)number - (program.op_count - program.turn_count);
            if (beyond < 0) {
                rc_column_op op = program.ops[program.turn_count + number];
                write_op<false, Any>(tile, own, line, &op);
            } else if (program.columns + beyond < output.run) {
                rc_blend zero = {nullptr, nullptr, 0, RC_BOOL, (rc_dtype)output.dtype};
                rc_blend_write(&zero, 0, target.row, line * output.run + program.columns + beyond);
            }
        }
    }
}

template <bool Any>
__device__ __forceinline__ void write_turns(const StagedTile &tile, uint32_t own, uint32_t slot) {
    const rc_program &program = *tile.target(own).program;
    uint32_t sharers = THREADS >> tile.blocks.shift;
    uint32_t turns = program.turn_count, count = tile.blocks.lines * turns;
    for (uint32_t i = tile.slice * sharers + slot; i < count; i += tile.blocks.slices * sharers)
        if (program.ops[i % turns].axis == 0)
            write_op<true, Any>(tile, own, i / turns, &program.ops[i % turns]);
}

} // namespace

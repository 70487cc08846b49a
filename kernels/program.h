/* A program: how an output's numbers are made where blending its streams' rows is not enough.
 *
 * A row is cut along its last axis into lines, which are all treated alike. A line is cut into
 * column ops, each a number, a rotation or a pose matrix, and no column op needs another's result.
 */
#pragma once

#include "kernels/shared.h"

#include <stdbool.h>
#include <stdint.h>

/* Of a staged output: its own parts and its bases together. */
enum { RC_MAX_STAGED_PARTS = 512, RC_MAX_PARTS_WITH_SPANS = 128 };

typedef enum rc_kind {
    RC_KIND_PLAIN,
    RC_KIND_DISCRETE,
    RC_KIND_INCREMENT,
    RC_KIND_ANGLE,
    RC_KIND_ANGLE_DEG,
    RC_KIND_POSE_MATRIX, /* the rotations start here */
    RC_KIND_QUAT,
    RC_KIND_QUAT_XYZW,
    RC_KIND_QUAT_WXYZ,
    RC_KIND_ROTVEC,
    RC_KIND_EULER_XYZ,
    RC_KIND_EULER_XYZ_DEG,
    RC_KIND_MATRIX,
    RC_KIND_ROT6D
} rc_kind;

enum { RC_MAX_KIND_COLUMNS = 9 }; /* but for a pose matrix, whose column op is matrix.h's */

RC_SHARED bool rc_kind_is_rotation(int kind) {
    return kind >= RC_KIND_POSE_MATRIX;
}

RC_SHARED int rc_kind_columns(int kind) {
    return !rc_kind_is_rotation(kind)    ? 1
           : kind == RC_KIND_POSE_MATRIX ? 16
           : kind <= RC_KIND_QUAT_WXYZ   ? 4
           : kind == RC_KIND_MATRIX      ? 9
           : kind == RC_KIND_ROT6D       ? 6
                                         : 3;
}

typedef enum rc_relative {
    RC_RELATIVE_NONE,
    RC_RELATIVE_SUBTRACT,
    RC_RELATIVE_SE3,
    RC_RELATIVE_DELTA
} rc_relative;

/* A number or a rotation in a stream's line. */
typedef struct rc_source {
    int32_t column; /* its first */
    int16_t part;   /* among the output's own parts, or among its bases */
    uint8_t kind;   /* rc_kind */
} rc_source;

typedef struct rc_column_op {
    rc_source own;
    rc_source base;   /* unused unless it is relative */
    int32_t column;   /* its first in the output's line */
    uint8_t relative; /* rc_relative */
    uint8_t axis;  /* under se3: 0 to 2 for the position, 3 for the rotation, in four column ops */
    uint8_t kind;  /* as it is written */
    bool computed; /* relative or rewritten, so that it owes its form to no stored row */
} rc_column_op;

/* x becomes (x - centre) * factor, within +-bound. */
typedef struct rc_scale {
    double centre, factor, bound;
} rc_scale;

typedef struct rc_program {
    const rc_column_op *ops;
    const rc_scale *scales;      /* one for each column of each plane, or NULL */
    const int32_t *part_columns; /* of a line of each part, the bases last */
    int32_t op_count;
    int32_t turn_count; /* the first column ops, which need a rotation's arithmetic */
    int32_t part_count;
    int32_t columns; /* that the column ops write; the rest of the output's line is zero */
    /* 0 where all lines share their scales. Otherwise so many lines in a row are one plane. */
    int32_t plane_lines, planes;
} rc_program;

RC_SHARED int32_t rc_program_scale_count(const rc_program *program) {
    return program->columns * (program->plane_lines ? program->planes : 1);
}

RC_SHARED int32_t rc_program_first_scale(const rc_program *program, int32_t line) {
    return program->plane_lines ? line / program->plane_lines * program->columns : 0;
}

/* Whether it is a matrix with a line for each of its rows. */
RC_SHARED bool rc_column_op_is_stacked(const rc_program *program, const rc_column_op *op) {
    return rc_kind_columns(op->own.kind) > program->part_columns[op->own.part];
}

/* Whether matrix.h writes it. */
RC_SHARED bool rc_column_op_is_matrix(const rc_program *program, const rc_column_op *op) {
    return op->own.kind == RC_KIND_POSE_MATRIX || rc_column_op_is_stacked(program, op);
}

/* In a line of the output. A pose matrix that is rewritten has its position first. */
RC_SHARED int rc_column_op_columns(const rc_program *program, const rc_column_op *op) {
    if (rc_column_op_is_stacked(program, op))
        return program->part_columns[op->own.part];
    bool rewritten = op->own.kind == RC_KIND_POSE_MATRIX && op->kind != op->own.kind;
    return rc_kind_columns(op->kind) + (rewritten ? 3 : 0);
}

/* The column ops that are a whole matrix: a 4x4 pose, and a 3x3 or 2x3 rotation with a line for
 * each row. */
#pragma once

#include "kernels/column_op.h"

/* How far a pose's last row may be from 0 0 0 1. */
#define RC_LAST_ROW_ERROR 1e-6

RC_SHARED int rc_matrix_side(rc_source source) {
    return source.kind == RC_KIND_POSE_MATRIX ? 4 : 3;
}

/* A matrix's entry, or with RC_KIND_MATRIX its rotation. Its part is that of rc_matrix_readings. */
RC_SHARED rc_source rc_matrix_source(rc_source source, int entry, int kind) {
    rc_source inner = {source.column + entry, 0, (uint8_t)kind};
    return inner;
}

/* The source's part alone, in `reading`. Beside a missing pose it is at the nearer row. */
RC_SHARED rc_readings rc_matrix_readings(rc_source source, rc_readings readings, int32_t line,
                                         rc_reading *reading) {
    rc_readings own = rc_readings_from(readings, source.part);
    *reading = *own.parts;
    own.parts = reading;
    if (source.kind == RC_KIND_POSE_MATRIX && rc_source_is_missing(source, readings, line)) {
        reading->weight = rc_later_is_nearer(reading->weight);
        own.spans = NULL;
    }
    return own;
}

/* NaN unless its last row is a pose's, as it is not where the matrix is column-major or missing. */
RC_SHARED_APART rc_base rc_pose_at(rc_source source, rc_readings readings, int32_t line) {
    rc_reading reading;
    readings = rc_matrix_readings(source, readings, line, &reading);
    rc_base pose = {{NAN, NAN, NAN}, {NAN, NAN, NAN, NAN}};
    RC_KEEP_LOOP
    for (int i = 0; i < 4; i++) {
        double value =
            rc_number_at(rc_matrix_source(source, 12 + i, RC_KIND_PLAIN), readings, line);
        if (!(fabs(value - (i == 3)) <= RC_LAST_ROW_ERROR))
            return pose;
    }
    RC_KEEP_LOOP
    for (int i = 0; i < 3; i++)
        pose.numbers[i] =
            rc_number_at(rc_matrix_source(source, 4 * i + 3, RC_KIND_PLAIN), readings, line);
    pose.rotation =
        rc_rotation_at(rc_matrix_source(source, 0, RC_KIND_MATRIX), readings, line, 4, NULL);
    return pose;
}

/* As rc_column_op_base(). */
RC_SHARED rc_base rc_matrix_base(const rc_column_op *op, rc_readings readings, bool own,
                                 int32_t line) {
    rc_base none = {{0, 0, 0}, {0, 0, 0, 1}};
    return op->relative == RC_RELATIVE_NONE ? none
                                            : rc_pose_at(own ? op->own : op->base, readings, line);
}

/* A pose that is relative or rewritten: 16 values, or its position and then its rotation. */
RC_SHARED void rc_pose_values(const rc_column_op *op, rc_readings readings, int32_t line,
                              const rc_base *base, double *values) {
    rc_base pose = rc_pose_at(op->own, readings, line);
    double moved[3], m[RC_MAX_KIND_COLUMNS];
    for (int i = 0; i < 3; i++)
        values[i] = moved[i] = pose.numbers[i] - base->numbers[i];
    if (op->relative == RC_RELATIVE_SE3)
        rc_quat_turn(rc_quat_inverse(base->rotation), moved, values);
    rc_quat q = rc_related_rotation(op, pose.rotation, base);
    if (op->kind != RC_KIND_POSE_MATRIX) {
        rc_rotation_encode(op->kind, q, NULL, values + 3);
        return;
    }
    rc_quat_to_matrix(q, m);
    memcpy(moved, values, sizeof moved);
    for (int i = 0; i < 12; i++)
        values[i] = i % 4 == 3 ? moved[i / 4] : m[i / 4 * 3 + i % 4];
    for (int i = 12; i < 16; i++)
        values[i] = isnan(q.w) ? NAN : (double)(i == 15);
}

/* Interpolates it: the rotation by slerp, and a pose's other entries as numbers. A matrix with a
 * line for each row is written from the first, and its lines are `line_stride` elements apart. */
RC_SHARED void rc_matrix_blend(const rc_program *program, const rc_column_op *op,
                               rc_readings readings, int32_t line, rc_line_output out,
                               int64_t line_stride) {
    int side = rc_matrix_side(op->own), columns = rc_column_op_columns(program, op);
    int entries = rc_kind_columns(op->own.kind);
    if (columns == side && line % (entries / side) != 0)
        return;
    rc_reading reading;
    readings = rc_matrix_readings(op->own, readings, line, &reading);
    rc_source rotation =
        rc_matrix_source(op->own, 0, side == 4 ? (int)RC_KIND_MATRIX : op->own.kind);
    bool turned = !reading.blank && !rc_source_is_stored(rotation, readings);
    double m[9] = {0};
    if (turned)
        rc_quat_to_matrix(rc_rotation_at(rotation, readings, line, side, NULL), m);
    RC_KEEP_LOOP
    for (int i = 0; i < entries; i++) {
        rc_source source = rc_matrix_source(op->own, i, RC_KIND_PLAIN);
        rc_column_op entry = {source,        source, op->column + i % columns, RC_RELATIVE_NONE, 0,
                              RC_KIND_PLAIN, false};
        rc_line_output own = out;
        own.first += i / columns * line_stride;
        if (turned && i / side < 3 && i % side < 3)
            rc_column_op_store(program, entry.column, m[i / side * 3 + i % side], own);
        else if (!rc_column_op_write_unchanged(program, &entry, readings, line, own))
            rc_column_op_write_value(program, &entry, readings,
                                     rc_number_at(source, readings, line), own);
    }
}

/* As rc_column_op_write(). */
RC_SHARED_APART void rc_matrix_write(const rc_program *program, const rc_column_op *op,
                                     rc_readings readings, int32_t line, const rc_base *base,
                                     rc_line_output out, int64_t line_stride) {
    if (!op->computed) {
        rc_matrix_blend(program, op, readings, line, out, line_stride);
        return;
    }
    double values[16] = {0};
    if (!readings.parts[op->own.part].blank)
        rc_pose_values(op, readings, line, base, values);
    RC_KEEP_LOOP
    for (int i = 0; i < rc_column_op_columns(program, op); i++)
        rc_column_op_store(program, op->column + i, values[i], out);
}

/* The stages of one column op, from picked rows to the batch: interpolation by kind, relative,
 * rotation, zero padding, normalisation and the cast. Both back ends run it, and so do the
 * statistics. */
#pragma once

#include "kernels/blend.h"
#include "kernels/reduce.h"

/* One part's rows at one target. */
typedef struct rc_reading {
    const char *row;
    double weight;   /* of the row after it; at 1 that row is taken as it is */
    int32_t columns; /* of a line */
    int32_t width;   /* of a row */
    uint8_t dtype;   /* rc_dtype */
    bool padding;
    bool blank; /* padding that `pad: zero` fills */
} rc_reading;

/* Those of some parts at one step. */
typedef struct rc_readings {
    const rc_reading *parts;
    const rc_row_span *spans; /* one for each part; NULL unless the output has spans */
} rc_readings;

/* What a relative column op is measured from. */
typedef struct rc_base {
    double numbers[3]; /* the first alone, or under se3 the position */
    rc_quat rotation;
} rc_base;

/* Column c of a line goes to element `first + c * stride` of `memory`. */
typedef struct rc_line_output {
    void *memory;
    int64_t first, stride;
    rc_dtype dtype;
    int32_t first_scale; /* the line's, among the program's */
} rc_line_output;

/* `rows` have `lines` lines of `columns`. */
RC_SHARED rc_reading rc_reading_of(const void *rows, rc_dtype dtype, int32_t lines, int32_t columns,
                                   rc_pick pick, bool pad_zero) {
    int32_t width = lines * columns;
    rc_reading reading = {(const char *)rows + (int64_t)pick.row * width * rc_element_size(dtype),
                          pick.weight,
                          columns,
                          width,
                          (uint8_t)dtype,
                          rc_pick_is_padding(pick),
                          rc_pick_is_blank(pick, pad_zero)};
    return reading;
}

RC_SHARED rc_readings rc_readings_from(rc_readings readings, int64_t first) {
    rc_readings later = {readings.parts + first, readings.spans ? readings.spans + first : NULL};
    return later;
}

RC_SHARED rc_series rc_source_series(rc_source source, rc_readings readings, int32_t line) {
    const rc_reading *reading = &readings.parts[source.part];
    int64_t size = rc_element_size((rc_dtype)reading->dtype);
    rc_series series = {reading->row + ((int64_t)line * reading->columns + source.column) * size,
                        reading->width * size, (rc_dtype)reading->dtype};
    return series;
}

/* The blend of a source, whose element 0 is its first column. */
RC_SHARED rc_blend rc_source_blend(rc_source source, rc_readings readings, int32_t line,
                                   rc_dtype to) {
    rc_series series = rc_source_series(source, readings, line);
    rc_blend blend = {series.at, series.at + series.row_bytes, readings.parts[source.part].weight,
                      series.dtype, to};
    if (source.kind == RC_KIND_DISCRETE) {
        blend.weight = 0;
    } else if (blend.weight == 1) {
        blend.a = blend.b;
        blend.weight = 0;
    }
    return blend;
}

/* A tie goes to the earlier row, even where rounding has moved the weight a little. */
RC_SHARED bool rc_later_is_nearer(double weight) {
    return weight > 0.5 + 1e-7;
}

/* Whether it comes from the rows of its tick, and not from its pick. */
RC_SHARED bool rc_source_has_span(rc_source source, rc_readings readings) {
    return readings.spans &&
           (source.kind == RC_KIND_INCREMENT ||
            (source.kind != RC_KIND_DISCRETE && readings.spans[source.part].earlier > 0));
}

/* Whether it is one row as it stands. */
RC_SHARED bool rc_source_is_stored(rc_source source, rc_readings readings) {
    return !rc_source_has_span(source, readings) &&
           rc_source_blend(source, readings, 0, RC_FLOAT64).weight == 0;
}

/* Whether it would be made from several rows, of which one has only zeros. */
RC_SHARED bool rc_source_is_missing(rc_source source, rc_readings readings, int32_t line) {
    return !rc_source_is_stored(source, readings) &&
           rc_series_has_zeros(rc_source_series(source, readings, line),
                               readings.spans ? -readings.spans[source.part].earlier : 0,
                               readings.parts[source.part].weight != 0,
                               rc_kind_columns(source.kind));
}

RC_SHARED double rc_number_at(rc_source source, rc_readings readings, int32_t line) {
    if (rc_source_has_span(source, readings))
        return rc_span_number(rc_source_series(source, readings, line),
                              &readings.spans[source.part], source.kind);
    rc_blend blend = rc_source_blend(source, readings, line, RC_FLOAT64);
    const void *other = blend.weight == 0 ? blend.a : blend.b;
    double a, b;
    if (blend.from == RC_FLOAT32)
        a = *(const float *)blend.a, b = *(const float *)other;
    else if (blend.from == RC_FLOAT64)
        a = *(const double *)blend.a, b = *(const double *)other;
    else
        a = rc_load_unusual(blend.a, blend.from, 0), b = rc_load_unusual(other, blend.from, 0);
    if (blend.weight == 0)
        return a;
    if (source.kind == RC_KIND_PLAIN)
        return rc_lerp_double(a, b, blend.weight);
    double arc = rc_wrap(b - a, rc_whole_turn(source.kind));
    return rc_later_is_nearer(blend.weight) ? b - (1 - blend.weight) * arc : a + blend.weight * arc;
}

/* Also leaves the stored numbers of the nearer row in `near`, unless that is NULL. */
RC_SHARED rc_quat rc_rotation_at(rc_source source, rc_readings readings, int32_t line, int pitch,
                                 double *near) {
    double stored[RC_MAX_KIND_COLUMNS];
    rc_blend blend = rc_source_blend(source, readings, line, RC_FLOAT64);
    bool later = rc_later_is_nearer(blend.weight);
    rc_quat nearer = {0, 0, 0, 1}, farther = nearer;
    /* A loop, so that the decoder is compiled once. */
    RC_KEEP_LOOP
    for (int left = blend.weight != 0; left >= 0; left--) {
        rc_load_rotation((left == 0) == later ? blend.b : blend.a, blend.from, source.kind, pitch,
                         stored);
        farther = nearer;
        nearer = rc_rotation_decode(source.kind, stored);
    }
    if (near)
        memcpy(near, stored, sizeof stored);
    if (rc_source_has_span(source, readings))
        return rc_span_rotation(rc_source_series(source, readings, line),
                                &readings.spans[source.part], source.kind, pitch);
    if (blend.weight == 0)
        return nearer;
    return rc_slerp(nearer, farther, later ? 1 - blend.weight : blend.weight);
}

/* `readings` are the bases'; or if `own`, the output's own parts', for a delta after the first.
 * A pose's first column op gives the base of all four. `turns` says whether the column op is among
 * its form's first turn_count, here and below. */
RC_SHARED rc_base rc_column_op_base(const rc_column_op *op, bool turns, rc_readings readings,
                                    bool own, int32_t line) {
    rc_base base = {{0, 0, 0}, {0, 0, 0, 1}};
    if (op->relative == RC_RELATIVE_NONE)
        return base;
    if (!turns) {
        base.numbers[0] = rc_number_at(own ? op->own : op->base, readings, line);
        return base;
    }
    if (!rc_kind_is_rotation(op->kind)) {
        op -= op->axis;
        for (int i = 0; i < 3; i++, op++)
            base.numbers[i] = rc_number_at(op->base, readings, line);
    }
    base.rotation = rc_rotation_at(own ? op->own : op->base, readings, line, 3, NULL);
    return base;
}

RC_SHARED double rc_column_op_number(const rc_column_op *op, rc_readings readings, int32_t line,
                                     const rc_base *base) {
    double value = rc_number_at(op->own, readings, line);
    if (op->relative == RC_RELATIVE_NONE)
        return value;
    value -= base->numbers[0];
    return op->kind >= RC_KIND_ANGLE ? rc_wrap(value, rc_whole_turn(op->kind)) : value;
}

/* A pose's position in the base's frame. `op` is the pose's first. */
RC_SHARED void rc_pose_position(const rc_column_op *op, rc_readings readings, int32_t line,
                                const rc_base *base, double *position) {
    double moved[3];
    for (int i = 0; i < 3; i++)
        moved[i] = rc_number_at(op[i].own, readings, line) - base->numbers[i];
    rc_quat_turn(rc_quat_inverse(base->rotation), moved, position);
}

RC_SHARED rc_quat rc_related_rotation(const rc_column_op *op, rc_quat q, const rc_base *base) {
    if (op->relative == RC_RELATIVE_SE3)
        return rc_quat_product(rc_quat_inverse(base->rotation), q);
    return op->relative == RC_RELATIVE_NONE ? q
                                            : rc_quat_product(q, rc_quat_inverse(base->rotation));
}

RC_SHARED void rc_column_op_rotation(const rc_column_op *op, rc_readings readings, int32_t line,
                                     const rc_base *base, double *values) {
    double stored[RC_MAX_KIND_COLUMNS], *near = op->computed ? NULL : stored;
    if (!op->computed) {
        rc_blend blend = rc_source_blend(op->own, readings, line, RC_FLOAT64);
        if (rc_source_is_stored(op->own, readings) ||
            (op->kind == RC_KIND_QUAT && rc_source_is_missing(op->own, readings, line))) {
            rc_load_rotation(rc_later_is_nearer(blend.weight) ? blend.b : blend.a, blend.from,
                             op->kind, 3, values);
            return;
        }
    }
    rc_quat q = rc_rotation_at(op->own, readings, line, 3, near);
    rc_rotation_encode(op->kind, rc_related_rotation(op, q, base), near, values);
}

/* NaN stays NaN. */
RC_SHARED double rc_scaled(double value, const rc_scale *scale) {
    value = (value - scale->centre) * scale->factor;
    value = value > scale->bound ? scale->bound : value;
    return value < -scale->bound ? -scale->bound : value;
}

RC_SHARED void rc_column_op_store(const rc_program *program, int32_t column, double value,
                                  rc_line_output out) {
    rc_store_double(out.memory, out.dtype, out.first + column * out.stride,
                    program->scales ? rc_scaled(value, &program->scales[out.first_scale + column])
                                    : value);
}

/* A column op that no stage changes gets the bits that a plain output would, in any type. */
RC_SHARED bool rc_column_op_write_unchanged(const rc_program *program, const rc_column_op *op,
                                            rc_readings readings, int32_t line,
                                            rc_line_output out) {
    if (program->scales || op->computed || rc_source_has_span(op->own, readings))
        return false;
    rc_blend blend = rc_source_blend(op->own, readings, line, out.dtype);
    if (op->kind != RC_KIND_PLAIN && blend.weight != 0)
        return false;
    if (readings.parts[op->own.part].blank)
        blend.a = NULL;
    RC_KEEP_LOOP
    for (int i = 0; i < rc_kind_columns(op->kind); i++)
        rc_blend_write(&blend, i, out.memory, out.first + (op->column + i) * out.stride);
    return true;
}

RC_SHARED void rc_column_op_write_rotation(const rc_program *program, const rc_column_op *op,
                                           rc_readings readings, int32_t line, const rc_base *base,
                                           rc_line_output out) {
    double values[RC_MAX_KIND_COLUMNS] = {0};
    if (!readings.parts[op->own.part].blank)
        rc_column_op_rotation(op, readings, line, base, values);
    RC_UNROLL
    for (int i = 0; i < RC_MAX_KIND_COLUMNS; i++)
        if (i < rc_kind_columns(op->kind))
            rc_column_op_store(program, op->column + i, values[i], out);
}

/* For a column op that is one number. */
RC_SHARED void rc_column_op_write_value(const rc_program *program, const rc_column_op *op,
                                        rc_readings readings, double value, rc_line_output out) {
    rc_column_op_store(program, op->column, readings.parts[op->own.part].blank ? 0 : value, out);
}

/* `readings` are those of the output's own parts at one step. */
RC_SHARED void rc_column_op_write(const rc_program *program, const rc_column_op *op, bool turns,
                                  rc_readings readings, int32_t line, const rc_base *base,
                                  rc_line_output out) {
    if (rc_column_op_write_unchanged(program, op, readings, line, out))
        return;
    if (!turns) {
        rc_column_op_write_value(program, op, readings,
                                 rc_column_op_number(op, readings, line, base), out);
    } else if (rc_kind_is_rotation(op->kind)) {
        rc_column_op_write_rotation(program, op, readings, line, base, out);
    } else {
        double position[3];
        rc_pose_position(op - op->axis, readings, line, base, position);
        rc_column_op_write_value(program, op, readings, position[op->axis], out);
    }
}

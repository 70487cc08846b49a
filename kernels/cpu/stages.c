#include "kernels/cpu/stages.h"

#include "kernels/matrix.h"

enum { LONGEST_RUN = 256 };

typedef enum op_class { NUMBER, TURN, MATRIX } op_class;

/* Steps are the inner loop, so that a base is worked out once. */
RC_SHARED void write_op(const rc_window *window, const rc_column_op *op, op_class is,
                        rc_sheet sheet) {
    const rc_program program = *window->program;
    bool delta = op->relative == RC_RELATIVE_DELTA;
    for (int32_t line = 0; line < window->lines; line++) {
        rc_readings readings = window->readings, before = window->before;
        rc_line_output out = {sheet.memory, sheet.first + line * sheet.line_stride,
                              sheet.column_stride, sheet.dtype,
                              rc_program_first_scale(&program, line)};
        rc_base base;
        for (int32_t step = 0; step < window->step_count; step++) {
            bool own = delta && before.parts;
            rc_readings from = own ? before : window->bases;
            if (step == 0 || delta)
                base = is == MATRIX ? rc_matrix_base(op, from, own, line)
                                    : rc_column_op_base(op, is == TURN, from, own, line);
            if (is == MATRIX)
                rc_matrix_write(&program, op, readings, line, &base, out, sheet.line_stride);
            else
                rc_column_op_write(&program, op, is == TURN, readings, line, &base, out);
            before = readings;
            readings = rc_readings_from(readings, window->part_count);
            out.first += sheet.step_stride;
        }
    }
}

/* The rarer column ops have one copy of the code, which decides everything as it runs. */
__attribute__((noinline)) static void write_any_op(rc_window window, const rc_column_op *op,
                                                   op_class is, rc_sheet sheet) {
    write_op(&window, op, is, sheet);
}

/* The rest of this file gives the same bits for runs of plain numbers, a vector at a time. */

static bool follows(rc_source next, rc_source source) {
    return next.kind == RC_KIND_PLAIN && next.part == source.part &&
           next.column == source.column + 1;
}

static int32_t run_length(const rc_column_op *op, int32_t most) {
    bool relative = op->relative != RC_RELATIVE_NONE;
    if (op->own.kind != RC_KIND_PLAIN || (relative && op->base.kind != RC_KIND_PLAIN))
        return 1;
    int32_t count = 1;
    for (; count < most && count < LONGEST_RUN; count++, op++)
        if (!follows(op[1].own, op->own) || op[1].relative != op->relative ||
            (relative && !follows(op[1].base, op->base)))
            break;
    return count;
}

RC_SHARED void read_run(const rc_window *window, rc_source source, rc_readings readings,
                        int32_t line, int32_t count, double *values) {
    rc_blend blend = rc_source_blend(source, readings, line, RC_FLOAT64);
    if (!rc_source_has_span(source, readings))
        window->write_row(&blend, count, values);
    else
        for (int32_t i = 0; i < count; i++, source.column++)
            values[i] = rc_number_at(source, readings, line);
}

RC_SHARED void finish_run(const rc_column_op *op, const rc_scale *scales, bool blank, int32_t count,
                          double *restrict values, double *restrict base) {
    if (op->relative == RC_RELATIVE_DELTA) {
        for (int32_t i = 0; i < count; i++) {
            double value = values[i];
            values[i] -= base[i];
            base[i] = value;
        }
    } else if (op->relative) {
        for (int32_t i = 0; i < count; i++)
            values[i] -= base[i];
    }
    if (blank)
        memset(values, 0, count * sizeof *values);
    for (int32_t i = 0; scales && i < count; i++)
        values[i] = rc_scaled(values[i], &scales[op->column + i]);
}

RC_SHARED void write_run(const rc_window *window, const rc_column_op *op, int32_t count,
                         rc_sheet sheet) {
    const rc_program *program = window->program;
    bool dense = sheet.column_stride == 1, unchanged = dense && !program->scales && !op->computed;
    bool from_before = op->relative == RC_RELATIVE_DELTA && window->before.parts;
    int64_t size = rc_element_size(sheet.dtype);
    double values[LONGEST_RUN], base[LONGEST_RUN];
    for (int32_t line = 0; line < window->lines; line++) {
        const rc_scale *scales =
            program->scales ? program->scales + rc_program_first_scale(program, line) : NULL;
        if (op->relative)
            read_run(window, from_before ? op->own : op->base,
                     from_before ? window->before : window->bases, line, count, base);
        for (int64_t step = 0; step < window->step_count; step++) {
            rc_readings readings = rc_readings_from(window->readings, step * window->part_count);
            int64_t first = sheet.first + step * sheet.step_stride + line * sheet.line_stride +
                            op->column * sheet.column_stride;
            char *out = (char *)sheet.memory + first * size;
            bool blank = readings.parts[op->own.part].blank;
            if (unchanged && blank) {
                memset(out, 0, (size_t)(count * size));
            } else if (unchanged && !rc_source_has_span(op->own, readings)) {
                rc_blend blend = rc_source_blend(op->own, readings, line, sheet.dtype);
                window->write_row(&blend, count, out);
            } else {
                read_run(window, op->own, readings, line, count, values);
                finish_run(op, scales, blank, count, values, base);
                if (dense)
                    window->write_row(&(rc_blend){values, NULL, 0, RC_FLOAT64, sheet.dtype}, count,
                                      out);
                for (int64_t i = 0; !dense && i < count; i++)
                    rc_store_double(out, sheet.dtype, i * sheet.column_stride, values[i]);
            }
        }
    }
}

RC_SHARED void write_ops(const rc_window *window, int32_t first, int32_t count, rc_sheet sheet) {
    const rc_program *program = window->program;
    for (int32_t i = first, run; i < first + count; i += run) {
        const rc_column_op *op = &program->ops[i];
        op_class is = i >= program->turn_count              ? NUMBER
                      : rc_column_op_is_matrix(program, op) ? MATRIX
                                                            : TURN;
        run = is == NUMBER ? run_length(op, first + count - i) : 1;
        if (run > 1)
            write_run(window, op, run, sheet);
        else if (is == MATRIX || window->readings.spans)
            write_any_op(*window, op, is, sheet);
        else if (is == TURN)
            write_op(window, op, TURN, sheet);
        else
            write_op(window, op, NUMBER, sheet);
    }
}

void rc_cpu_write_column_ops(const rc_window *window, int32_t first, int32_t count,
                             rc_sheet sheet) {
    if (window->readings.spans) {
        write_ops(window, first, count, sheet);
        return;
    }
    /* As constants, these take every test for a span out of the loops. */
    rc_window own = *window;
    own.readings.spans = own.before.spans = own.bases.spans = NULL;
    write_ops(&own, first, count, sheet);
}

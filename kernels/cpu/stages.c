#include "kernels/cpu/stages.h"

/* Steps are the inner loop, so that a base is worked out once. */
RC_SHARED void write_cell(const rc_window *window, const rc_cell *cell, bool turns,
                          rc_sheet sheet) {
    const rc_form form = *window->form;
    bool delta = cell->relative == RC_RELATIVE_DELTA;
    for (int32_t line = 0; line < window->lines; line++) {
        const rc_reading *readings = window->readings, *before = window->before;
        rc_line_place place = {sheet.memory, sheet.first + line * sheet.line_stride,
                               sheet.column_stride, sheet.dtype};
        rc_base base;
        for (int32_t step = 0; step < window->step_count; step++) {
            bool own = delta && before;
            if (step == 0 || delta)
                base = rc_cell_base(cell, turns, own ? before : window->bases, own, line);
            rc_cell_write(&form, cell, turns, readings, line, &base, place);
            before = readings;
            readings += window->part_count;
            place.first += sheet.step_stride;
        }
    }
}

void rc_cpu_write_cells(const rc_window *window, int32_t first, int32_t count, rc_sheet sheet) {
    const rc_form *form = window->form;
    for (int32_t i = first; i < first + count; i++) {
        if (i < form->turn_count)
            write_cell(window, &form->cells[i], true, sheet);
        else
            write_cell(window, &form->cells[i], false, sheet);
    }
}

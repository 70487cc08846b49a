#include "daemon/numbers/piece.h"

#include "kernels/cpu/stages.h"
#include "kernels/pick.h"

static bool has_windows(const rc_design *design) {
    return design->output->stages.relative_count > 0;
}

static const rc_stream *stream_of(const rc_piece *piece, int32_t part) {
    return &piece->episode->streams[rc_output_stream(piece->design->output, part)];
}

int32_t rc_piece_count(const rc_design *design) {
    return has_windows(design) ? 1 : design->output->from_count;
}

rc_piece rc_piece_whole(const rc_design *design, const rc_episode *episode, int32_t part) {
    const rc_form *form = &design->form;
    rc_piece piece = {.design = design, .episode = episode, .part = part, .depth = design->lines};
    if (has_windows(design)) {
        piece.first = episode->first_anchor;
        piece.count = episode->samples;
        piece.columns = form->columns;
        piece.depth *= design->output->step_count;
        return piece;
    }
    piece.count = stream_of(&piece, part)->timeline.clock.count;
    for (const rc_cell *cell = form->cells; cell < form->cells + form->cell_count; cell++) {
        piece.first_column += cell->own.part < part ? rc_kind_columns(cell->kind) : 0;
        piece.columns += cell->own.part == part ? rc_kind_columns(cell->kind) : 0;
    }
    return piece;
}

static rc_sheet sheet_of(const rc_piece *piece) {
    int64_t length = piece->count * piece->depth;
    return (rc_sheet){.memory = piece->values,
                      .dtype = RC_FLOAT64,
                      .first = -piece->first_column * length,
                      .step_stride = piece->design->lines,
                      .line_stride = 1,
                      .column_stride = length};
}

static bool read_rows(rc_store *store, const rc_stream *stream, rc_rows rows, rc_arena *scratch,
                      void **memory, rc_error *error) {
    *memory = rc_arena_array(scratch, (size_t)rows.count, rc_row_bytes(&stream->view.row));
    return *memory ? rc_stream_read(store, stream, rows, *memory, error) : rc_fail_memory(error);
}

/* The rows are taken as one row of many lines. */
static bool fill_rows(rc_store *store, const rc_piece *piece, rc_window window, rc_arena *scratch,
                      rc_error *error) {
    const rc_stream *stream = stream_of(piece, piece->part);
    void *rows;
    if (!read_rows(store, stream, (rc_rows){NULL, piece->first, piece->count}, scratch, &rows,
                   error))
        return false;
    rc_reading readings[RC_MAX_STAGED_PARTS];
    window.readings = readings;
    window.step_count = 1;
    window.lines *= piece->count;
    readings[piece->part] =
        rc_reading_of(rows, stream->view.row.dtype, window.lines,
                      window.form->part_columns[piece->part], (rc_pick){0}, false);
    const rc_cell *cells = window.form->cells;
    for (int32_t first = 0, end = 0; first < window.form->cell_count; first = ++end) {
        while (end < window.form->cell_count && cells[end].own.part == piece->part)
            end++;
        rc_cpu_write_cells(&window, first, end - first, sheet_of(piece));
    }
    return true;
}

/* One part's picks for all of a piece's windows, and the rows that they lead to. */
typedef struct picked {
    rc_pick *picks; /* [anchor][step] */
    int32_t steps;
    void *rows;
} picked;

static bool pick_part(rc_store *store, const rc_piece *piece, int32_t part, rc_arena *scratch,
                      picked *out, rc_error *error) {
    const rc_output_spec *output = piece->design->output;
    const rc_stream *stream = stream_of(piece, part);
    bool base = part >= output->from_count;
    out->steps = base ? 1 : output->step_count;
    size_t count = (size_t)piece->count * out->steps;
    rc_pick *pick = out->picks = rc_arena_array(scratch, count, sizeof *pick);
    if (!pick)
        return rc_fail_memory(error);
    rc_track track = rc_stream_track(stream);
    track.interp = (uint8_t)rc_staged_interp(stream->interp);
    int32_t first = INT32_MAX, end = 0;
    for (int32_t anchor = piece->first; anchor < piece->first + piece->count; anchor++) {
        for (int32_t step = 0; step < out->steps; step++, pick++) {
            *pick = rc_pick_at(&track, rc_target_of(&piece->episode->anchors.clock, anchor,
                                                    base ? 0 : output->steps[step], output->hz));
            int32_t after = pick->row + 1 + (pick->weight != 0);
            first = pick->row < first ? pick->row : first;
            end = after > end ? after : end;
        }
    }
    for (size_t i = 0; i < count; i++)
        out->picks[i].row -= first;
    return read_rows(store, stream, (rc_rows){NULL, first, end - first}, scratch, &out->rows,
                     error);
}

static bool fill_windows(rc_store *store, const rc_piece *piece, rc_window window,
                         rc_arena *scratch, rc_error *error) {
    const rc_output_spec *output = piece->design->output;
    int32_t parts = rc_output_part_count(output), own = output->from_count;
    size_t own_readings = (size_t)own * output->step_count;
    picked *all = rc_arena_array(scratch, (size_t)parts, sizeof *all);
    rc_reading *readings = rc_arena_array(scratch, own_readings + parts - own, sizeof *readings);
    if (!all || !readings)
        return rc_fail_memory(error);
    for (int32_t part = 0; part < parts; part++)
        if (!pick_part(store, piece, part, scratch, &all[part], error))
            return false;
    window.readings = readings;
    window.bases = readings + own_readings;
    window.step_count = output->step_count;
    rc_sheet sheet = sheet_of(piece);
    for (int64_t anchor = 0; anchor < piece->count; anchor++, sheet.first += piece->depth) {
        for (int32_t part = 0; part < parts; part++) {
            rc_reading *reading =
                part < own ? &readings[part] : &readings[own_readings + part - own];
            rc_dtype dtype = stream_of(piece, part)->view.row.dtype;
            const rc_pick *picks = all[part].picks + anchor * all[part].steps;
            for (int64_t step = 0; step < all[part].steps; step++)
                reading[step * own] =
                    rc_reading_of(all[part].rows, dtype, window.lines,
                                  window.form->part_columns[part], picks[step], output->pad_zero);
        }
        rc_cpu_write_cells(&window, 0, window.form->cell_count, sheet);
    }
    return true;
}

bool rc_piece_fill(rc_store *store, rc_row_writer *write_row, const rc_piece *piece,
                   rc_error *error) {
    const rc_design *design = piece->design;
    rc_form unscaled = design->form;
    unscaled.scales = NULL;
    rc_window window = {.form = &unscaled,
                        .part_count = design->output->from_count,
                        .lines = design->lines,
                        .write_row = write_row};
    rc_arena scratch = {0};
    bool ok =
        (has_windows(design) ? fill_windows : fill_rows)(store, piece, window, &scratch, error);
    rc_arena_free(&scratch);
    return ok;
}

const char *rc_piece_place(const rc_piece *piece, int64_t index, rc_arena *arena) {
    const rc_episode *episode = piece->episode;
    int32_t at = piece->first + (int32_t)(index / piece->depth);
    if (has_windows(piece->design))
        return rc_arena_format(arena, "%s: %s, the window of frame %d", episode->file->path,
                               episode->name, rc_episode_frame(episode, at));
    const rc_stream *stream = stream_of(piece, piece->part);
    const rc_array *array = &stream->view.array;
    return rc_arena_format(arena, "%s: %s, row %d", array->file->path, array->path,
                           array->first_row + rc_timeline_row(&stream->timeline, at));
}

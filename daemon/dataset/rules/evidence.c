#include "daemon/dataset/rules/evidence.h"

#include "daemon/base/naming.h"
#include "daemon/dataset/rules/counts.h"
#include "kernels/rotation.h"

#include <stdlib.h>

enum { BLOCK_BYTES = 1 << 20, MOST_MISSES = 8, LONG_STREAK = 8 };

/* In a squared length. Three decimals or float16 leave the first. */
static const double exact_error = 3e-3, exact_error_in_bfloat16 = 2e-2, rough_error = 0.2;

/* Blending rotations that lie this far apart shortens them by a thousandth or more. */
static const double spoiling_turn = 0.18;

static int64_t matrix_width(const rc_row_type *row) {
    const int64_t *end = row->shape + row->rank;
    if (row->rank < 2 || end[-2] > 4 || end[-1] > 4)
        return 0;
    int64_t size = end[-2] * end[-1];
    return size == 6 || (end[-2] >= 3 && end[-2] <= end[-1]) ? size : 0;
}

int64_t rc_kinds_width(rc_kinds_spec kinds, const rc_row_type *row) {
    int64_t last = rc_row_last_axis(row), matrix = matrix_width(row), start, stop;
    for (size_t i = 0; matrix && i < kinds.count; i++)
        if (rc_kind_columns(kinds.entries[i].kind) > last ||
            (!rc_column_range_resolve(kinds.entries[i].columns, last, &start, &stop) &&
             rc_column_range_resolve(kinds.entries[i].columns, matrix, &start, &stop)))
            return matrix;
    return last;
}

static bool add_axis(rc_evidence *e, int64_t columns) {
    size_t width = (size_t)columns;
    rc_axis_counts *axis = &e->axes[e->axis_count++];
    *axis = (rc_axis_counts){
        .width = (int32_t)width,
        .columns = rc_arena_array(&e->arena, width, sizeof(rc_column_counts)),
        .fits = rc_arena_array(&e->arena, RC_PATTERN_COUNT * width, sizeof(rc_fit)),
        .live = rc_arena_array(&e->arena, RC_PATTERN_COUNT * width, sizeof(int32_t)),
        .leaps = rc_arena_array(&e->arena, width, sizeof(rc_leaps))};
    return axis->columns && axis->fits && axis->live && axis->leaps;
}

rc_evidence *rc_evidence_open(const rc_row_type *row) {
    rc_evidence *e = calloc(1, sizeof *e);
    if (!e)
        return NULL;
    e->row = *row;
    if ((e->before = rc_arena_array(&e->arena, (size_t)row->elements, sizeof *e->before)) &&
        add_axis(e, rc_row_last_axis(row)) &&
        (!matrix_width(row) || add_axis(e, matrix_width(row))))
        return e;
    rc_evidence_close(e);
    return NULL;
}

void rc_evidence_close(rc_evidence *evidence) {
    if (evidence)
        rc_arena_free(&evidence->arena);
    free(evidence);
}

/* As `qx`, `quat_w` and `orientation/z` are. The values of one alone cannot tell. */
static bool names_quaternion_part(const char *path) {
    return rc_name_has(path, "quat quaternion qx qy qz qw") ||
           (rc_name_ends_in(path, "x y z w") &&
            rc_name_has(path, "q orientation ori rot rotation"));
}

void rc_evidence_begin(rc_evidence *e, const char *path, const char *label) {
    e->is_quaternion_part = e->row.elements < 4 && names_quaternion_part(path);
    e->label = label;
    e->has_before = false;
    for (rc_axis_counts *axis = e->axes; axis < e->axes + e->axis_count; axis++) {
        for (rc_column_counts *c = axis->columns; c < axis->columns + axis->width; c++) {
            c->spread = rc_column_spread(c);
            c->sum = c->squares = 0;
            c->values = 0;
        }
        axis->live_count = 0;
        for (rc_pattern pattern = 0; pattern < RC_PATTERN_COUNT; pattern++)
            for (int32_t i = 0; i + rc_pattern_width(pattern) <= axis->width; i++) {
                int32_t fit = i * RC_PATTERN_COUNT + (int32_t)pattern;
                axis->fits[fit].misses = axis->fits[fit].streak = 0;
                axis->live[axis->live_count++] = fit;
            }
    }
}

static void add_events(rc_event *total, rc_event more) {
    if (total->count == 0)
        *total = more;
    else
        total->count += more.count;
}

/* Quicker than fmax and fmin, for values that are not NaN. */
static double larger(double a, double b) {
    return a > b ? a : b;
}

static double smaller(double a, double b) {
    return a < b ? a : b;
}

static inline void note_range(rc_column_counts *c, double value) {
    c->least = smaller(value, c->least);
    c->most = larger(value, c->most);
    c->least_size = smaller(fabs(value), c->least_size);
}

static void note_value(rc_column_counts *c, double value) {
    if (c->distinct == 0) {
        c->least = c->most = value;
        c->least_size = fabs(value);
        c->distinct = 1;
    }
    c->distinct += c->distinct < 3 && value != c->least && value != c->most;
    c->has_fraction = c->has_fraction || value != floor(value);
    note_range(c, value);
}

static void note_wraps(rc_angle_counts *angle, rc_event wraps, double shortest) {
    if (wraps.count)
        angle->shortest_wrap = angle->wraps.count ? fmin(angle->shortest_wrap, shortest) : shortest;
    add_events(&angle->wraps, wraps);
}

static void note_step(rc_column_counts *c, double step, rc_event here) {
    if (step > 0)
        add_events(&c->changes, here);
    for (int unit = 0; unit < RC_ANGLE_UNITS; unit++) {
        rc_angle_counts *angle = &c->angles[unit];
        double turn = rc_full_turn_in(unit);
        if (step <= turn / 4)
            angle->widest_step = larger(step, angle->widest_step);
        else if (step <= turn * 3 / 4)
            angle->swings++;
        else
            note_wraps(angle, here, fabs(turn - step));
    }
}

/* `step` is NaN without a value before. Returns whether it is over a quarter turn in radians. */
static inline bool note_column(rc_column_counts *c, double value, double step, rc_event here) {
    bool is_short = step <= M_PI / 2;
    if (is_short && (c->is_varied || step == 0)) {
        /* Nearly all steps are such, and can only widen what is known. */
        note_range(c, value);
        for (int unit = 0; unit < RC_ANGLE_UNITS; unit++)
            c->angles[unit].widest_step = larger(step, c->angles[unit].widest_step);
    } else if (isfinite(value)) {
        note_value(c, value);
        c->origin = c->values ? c->origin : value;
        if (isfinite(step))
            note_step(c, step, here);
        c->is_varied = c->distinct == 3 && c->has_fraction && c->changes.count;
    } else {
        return false;
    }
    double offset = value - c->origin;
    c->values++;
    c->sum += offset;
    c->squares += offset * offset;
    if (!is_short && !isfinite(step))
        return false;
    c->steps++;
    c->step_squares += step * step;
    return !is_short;
}

/* Whether `b` is about -`a`, in the second largest column too: a gripper flips just one. */
static bool is_opposite(const double *a, const double *b, int count, double slack, double least) {
    int negated = 0;
    for (int i = 0; i < count; i++) {
        if (!(fabs(a[i] + b[i]) < slack))
            return false;
        negated += fabs(a[i] - b[i]) > least && fabs(a[i] + b[i]) < fabs(a[i] - b[i]) / 2;
    }
    return negated >= 2;
}

static bool is_near(double value, double wanted, double slack) {
    return fabs(fabs(value) - wanted) < slack;
}

static bool passes_gimbal_lock(const double *a, const double *b, double turn) {
    return is_near(a[1], turn / 4, turn / 25) && is_near(b[1], turn / 4, turn / 25) &&
           is_near(b[0] - a[0], turn / 2, turn / 10) && is_near(b[2] - a[2], turn / 2, turn / 10);
}

static void note_leaps(rc_axis_counts *axis, const double *a, const double *b, rc_event here) {
    for (rc_leaps *leaps = axis->leaps; leaps + 3 <= axis->leaps + axis->width; leaps++, a++, b++) {
        if (is_opposite(a, b, 3, 0.6, 0.01) && is_near(sqrt(rc_dot3(a, a)), M_PI, 0.4) &&
            is_near(sqrt(rc_dot3(b, b)), M_PI, 0.4))
            add_events(&leaps->rotvec, here);
        else if (passes_gimbal_lock(a, b, rc_full_turn_in(RC_IN_RADIANS)))
            add_events(&leaps->gimbal[RC_IN_RADIANS], here);
        else if (passes_gimbal_lock(a, b, rc_full_turn_in(RC_IN_DEGREES)))
            add_events(&leaps->gimbal[RC_IN_DEGREES], here);
        else
            leaps->others += fmax(fabs(b[0] - a[0]), fabs(b[2] - a[2])) > M_PI / 2;
    }
}

/* How far two or three vectors, `stride` apart, are from a right-handed orthonormal set. */
static double axes_error(const double *x, int stride, bool has_third) {
    const double *y = x + stride, *z = y + stride;
    double error = fabs(rc_dot3(x, x) - 1), normal[3];
    if (!(error <= rough_error))
        return error;
    error = larger(error, larger(fabs(rc_dot3(y, y) - 1), fabs(rc_dot3(x, y))));
    rc_cross(x, y, normal);
    for (int i = 0; has_third && i < 3; i++)
        error = larger(error, fabs(normal[i] - z[i]));
    return error;
}

static double pattern_error(rc_pattern pattern, const double *v) {
    switch (pattern) {
    case RC_PATTERN_POSE: /* by rows or by columns, which slerp alike */
        return larger(axes_error(v, 4, true),
                      fabs(v[15] - 1) + sqrt(smaller(rc_dot3(v + 12, v + 12),
                                                     v[3] * v[3] + v[7] * v[7] + v[11] * v[11])));
    case RC_PATTERN_POSE_3X4:
        return axes_error(v, 4, true);
    case RC_PATTERN_ROT6D_3X2:
        return axes_error((const double[]){v[0], v[2], v[4], v[1], v[3], v[5]}, 3, false);
    case RC_PATTERN_QUAT:
        return fabs(rc_dot3(v, v) + v[3] * v[3] - 1);
    default:
        return axes_error(v, 3, pattern == RC_PATTERN_MATRIX);
    }
}

static bool is_spoiled(rc_pattern pattern, const double *a, const double *b) {
    if (pattern == RC_PATTERN_QUAT) {
        double across = rc_dot3(a, b) + a[3] * b[3];
        double lengths = (rc_dot3(a, a) + a[3] * a[3]) * (rc_dot3(b, b) + b[3] * b[3]);
        return across < cos(spoiling_turn / 2) * sqrt(lengths);
    }
    int stride = pattern <= RC_PATTERN_POSE_3X4 ? 4 : 3;
    double moved = 0;
    for (int i = 0; i < stride + 3; i += i == 2 ? stride - 2 : 1)
        moved += (b[i] - a[i]) * (b[i] - a[i]);
    return moved > spoiling_turn * spoiling_turn;
}

/* `a` is the same columns a row earlier, or NULL. */
static void note_fit(rc_fit *fit, rc_pattern pattern, const double *a, const double *b,
                     double exact, rc_event here) {
    double size = 0;
    for (int i = 0; i < rc_pattern_width(pattern); i++)
        size += fabs(b[i]);
    if (size == 0 || isnan(size)) {
        ++*(size == 0 ? &fit->zeros : &fit->nans);
        return;
    }
    double error = isinf(size) ? size : pattern_error(pattern, b);
    fit->misses = error <= rough_error ? 0 : fit->misses + 1;
    fit->streak = error <= exact ? fit->streak + (fit->streak < LONG_STREAK) : 0;
    if (fit->misses)
        return;
    ++*(error <= exact ? &fit->exact : &fit->rough);
    fit->error = error <= exact ? larger(error, fit->error) : fit->error;
    if (!a || !is_spoiled(pattern, a, b) || !(pattern_error(pattern, a) <= rough_error))
        return;
    add_events(&fit->spoils, here);
    fit->steady_spoils += fit->streak == LONG_STREAK;
    if (pattern == RC_PATTERN_QUAT && is_opposite(a, b, 4, 0.3, 0.2))
        add_events(&fit->flips, here);
}

static void add_vector(rc_axis_counts *axis, const double *a, const double *b, double exact,
                       rc_event here) {
    bool leaps = false;
    axis->vectors++;
    for (int32_t i = 0; i < axis->width; i++)
        leaps |= note_column(&axis->columns[i], b[i], a ? fabs(b[i] - a[i]) : NAN, here);
    if (leaps && a)
        note_leaps(axis, a, b, here);
    int32_t kept = 0;
    for (int32_t i = 0; i < axis->live_count; i++) {
        int32_t number = axis->live[i], first = number / RC_PATTERN_COUNT;
        rc_fit *fit = &axis->fits[number];
        note_fit(fit, (rc_pattern)(number % RC_PATTERN_COUNT), a ? a + first : NULL, b + first,
                 exact, here);
        /* One that has ever fitted may only have a bad stretch. */
        if (fit->misses < MOST_MISSES || fit->exact > MOST_MISSES)
            axis->live[kept++] = number;
    }
    axis->live_count = kept;
}

void rc_evidence_add(rc_evidence *e, int32_t row, const double *values) {
    double exact = e->row.dtype == RC_BFLOAT16 ? exact_error_in_bfloat16 : exact_error;
    for (rc_axis_counts *axis = e->axes; axis < e->axes + e->axis_count; axis++)
        for (int64_t first = 0; first < e->row.elements; first += axis->width)
            add_vector(axis, e->has_before ? e->before + first : NULL, values + first, exact,
                       (rc_event){1, e->label, row});
    /* Of a quaternion that changes sign, some part is half or more. */
    for (int64_t i = 0; e->is_quaternion_part && e->has_before && i < e->row.elements; i++)
        if (values[i] * e->before[i] < -0.15)
            add_events(&e->axes[0].negations, (rc_event){1, e->label, row});
    memcpy(e->before, values, (size_t)e->row.elements * sizeof *values);
    e->has_before = true;
}

bool rc_evidence_read(rc_evidence *e, rc_store *store, const rc_view *view, rc_rows rows,
                      const char *label, rc_error *error) {
    size_t row_bytes = rc_row_bytes(&view->row), fitting = BLOCK_BYTES / row_bytes + 1;
    int32_t block = fitting < (size_t)rows.count ? (int32_t)fitting : rows.count;
    char *stored = malloc(block * row_bytes + 1);
    double *values = calloc((size_t)e->row.elements, sizeof *values);
    bool ok = (stored && values) || rc_fail_memory(error);
    rc_evidence_begin(e, view->array.path, label);
    for (int64_t done = 0; ok && done < rows.count; done += block) {
        rc_rows part = rc_rows_part(rows, (int32_t)done, block);
        ok = rc_view_read(store, view, part, stored, error);
        for (int32_t row = 0; ok && row < part.count; row++) {
            for (int64_t i = 0; i < e->row.elements; i++)
                values[i] = rc_element_double(stored + row * row_bytes, view->row.dtype, (size_t)i);
            rc_evidence_add(e, view->array.first_row + rc_rows_at(part, row), values);
        }
    }
    free(values);
    free(stored);
    return ok;
}

static void merge_column(rc_column_counts *total, const rc_column_counts *more) {
    if (more->distinct == 0)
        return;
    note_value(total, more->least);
    note_value(total, more->most);
    total->least_size = smaller(total->least_size, more->least_size);
    total->distinct = more->distinct == 3 ? 3 : total->distinct;
    total->has_fraction |= more->has_fraction;
    total->steps += more->steps;
    total->step_squares += more->step_squares;
    total->spread += rc_column_spread(more);
    add_events(&total->changes, more->changes);
    for (int unit = 0; unit < RC_ANGLE_UNITS; unit++) {
        const rc_angle_counts *theirs = &more->angles[unit];
        rc_angle_counts *ours = &total->angles[unit];
        note_wraps(ours, theirs->wraps, theirs->shortest_wrap);
        ours->swings += theirs->swings;
        ours->widest_step = larger(ours->widest_step, theirs->widest_step);
    }
}

static void merge_fit(rc_fit *total, const rc_fit *more) {
    total->exact += more->exact;
    total->rough += more->rough;
    total->zeros += more->zeros;
    total->nans += more->nans;
    total->steady_spoils += more->steady_spoils;
    total->error = larger(total->error, more->error);
    add_events(&total->spoils, more->spoils);
    add_events(&total->flips, more->flips);
}

void rc_evidence_merge(rc_evidence *total, const rc_evidence *more) {
    for (int s = 0; s < total->axis_count; s++) {
        const rc_axis_counts *theirs = &more->axes[s];
        rc_axis_counts *ours = &total->axes[s];
        ours->vectors += theirs->vectors;
        add_events(&ours->negations, theirs->negations);
        for (int32_t i = 0; i < RC_PATTERN_COUNT * ours->width; i++)
            merge_fit(&ours->fits[i], &theirs->fits[i]);
        for (int32_t i = 0; i < ours->width; i++) {
            merge_column(&ours->columns[i], &theirs->columns[i]);
            add_events(&ours->leaps[i].rotvec, theirs->leaps[i].rotvec);
            for (int unit = 0; unit < RC_ANGLE_UNITS; unit++)
                add_events(&ours->leaps[i].gimbal[unit], theirs->leaps[i].gimbal[unit]);
            ours->leaps[i].others += theirs->leaps[i].others;
        }
    }
}

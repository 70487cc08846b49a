/* Judges evidence. Wider patterns take their columns first, since a matrix holds unit vectors. */
#include "daemon/dataset/rules/traits.h"

#include "daemon/dataset/rules/counts.h"

#include <stdlib.h>

/* A fit is clearly better than one whose error is this many times its own. */
static const double clear_ratio = 10;

/* With fewer, chance alone gives many a likeness. */
enum { FEWEST_ROWS = 8 };

/* `plain` where no kind has that arrangement. */
static const rc_kind pattern_kinds[] = {RC_KIND_POSE_MATRIX, RC_KIND_PLAIN, RC_KIND_MATRIX,
                                        RC_KIND_ROT6D,       RC_KIND_PLAIN, RC_KIND_QUAT};

typedef struct axis_verdict {
    const rc_axis_counts *axis;
    double least_error; /* that the type's rounding explains */
    bool *taken;
    rc_trait *traits; /* with room for one a column */
    size_t count;
    bool has_rotation;
} axis_verdict;

static void take(axis_verdict *j, int64_t start, int64_t stop) {
    for (int64_t i = start; i < stop; i++)
        j->taken[i] = true;
}

static bool is_free(const axis_verdict *j, int32_t start, int32_t count) {
    for (int32_t i = start; i < start + count; i++)
        if (i >= j->axis->width || j->taken[i])
            return false;
    return true;
}

/* A doubt matters only where blending would spoil some row. */
static void add_trait(axis_verdict *j, int32_t start, int32_t stop, rc_kind kind,
                      rc_certainty certainty, rc_event example) {
    take(j, start, stop);
    j->has_rotation |= certainty != RC_ADVISED;
    if (certainty != RC_DOUBTFUL || example.count)
        j->traits[j->count++] = (rc_trait){
            start, stop, kind, certainty, example.label, example.count ? example.row : -1};
}

static const rc_fit *fit_of(const axis_verdict *j, rc_pattern pattern, int32_t start) {
    return &j->axis->fits[start * RC_PATTERN_COUNT + (int32_t)pattern];
}

/* Constants, one-hot codes and a gripper's ±1 beside small numbers have length 1 too. */
static bool turns(const axis_verdict *j, rc_pattern pattern, int32_t start) {
    int moving = 0;
    for (int32_t i = 0; i < rc_pattern_width(pattern); i++) {
        const rc_column_counts *c = &j->axis->columns[start + i];
        if (pattern == RC_PATTERN_QUAT && !c->has_fraction && rc_column_size(c) > 0)
            return false;
        bool is_translation = pattern <= RC_PATTERN_POSE_3X4 && (i % 4 == 3 || i >= 12);
        moving +=
            c->changes.count && !is_translation && (c->has_fraction || pattern == RC_PATTERN_POSE);
    }
    return moving >= 2;
}

/* A height of about 1 m beside three small speeds stays near length 1, but does not keep it. */
static bool keeps_length(const axis_verdict *j, int32_t start, const rc_fit *fit) {
    double variation = 0;
    for (const rc_column_counts *c = j->axis->columns + start; c < j->axis->columns + start + 4;
         c++)
        variation =
            fmax(variation, rc_column_size(c) * rc_column_size(c) - c->least_size * c->least_size);
    return fit->flips.count || fit->error <= variation / 20;
}

static int64_t vectors_with_values(const axis_verdict *j, const rc_fit *fit) {
    return j->axis->vectors - fit->nans - fit->zeros;
}

/* A row of zeros is a pose that was not seen, which only the kernels of two kinds step around. */
static bool fits_always(const axis_verdict *j, rc_pattern pattern, int32_t start) {
    const rc_fit *fit = fit_of(j, pattern, start);
    return is_free(j, start, rc_pattern_width(pattern)) && fit->exact > 0 &&
           fit->exact == vectors_with_values(j, fit) && turns(j, pattern, start) &&
           (pattern == RC_PATTERN_QUAT ? keeps_length(j, start, fit)
                                       : pattern == RC_PATTERN_POSE || fit->zeros == 0);
}

static bool are_zero(const axis_verdict *j, int32_t start, int32_t stop) {
    for (int32_t i = start; i < stop; i++)
        if (rc_column_size(&j->axis->columns[i]) > 0)
            return false;
    return true;
}

static bool fits_within(const axis_verdict *j, rc_pattern pattern, int32_t start, double error) {
    return start >= 0 && start + rc_pattern_width(pattern) <= j->axis->width &&
           fits_always(j, pattern, start) && fit_of(j, pattern, start)->error <= error;
}

/* The next start in `direction` that overlaps `start` and fits as well; else `start` itself. */
static int32_t next_rival(const axis_verdict *j, rc_pattern pattern, int32_t start, int direction,
                          double error) {
    for (int32_t distance = 1; distance < rc_pattern_width(pattern); distance++)
        if (fits_within(j, pattern, start + direction * distance, error))
            return start + direction * distance;
    return start;
}

static int32_t farthest_rival(const axis_verdict *j, rc_pattern pattern, int32_t start,
                              int direction, double error) {
    for (int32_t next; (next = next_rival(j, pattern, start, direction, error)) != start;)
        start = next;
    return start;
}

/* Rivals settle nothing, unless some of them side by side cover all their columns but zeros. So it
 * is with a turn about one axis, and with a rotation that is stored twice. */
static void settle(axis_verdict *j, rc_pattern pattern, int32_t best) {
    int32_t width = rc_pattern_width(pattern);
    double error = clear_ratio * fmax(fit_of(j, pattern, best)->error, j->least_error);
    int32_t first = farthest_rival(j, pattern, best, -1, error);
    int32_t stop = farthest_rival(j, pattern, best, 1, error) + width, start = first;
    size_t count = j->count;
    rc_event example = {0};
    for (int32_t i = first; i < stop && !example.count; i++)
        example = fits_within(j, pattern, i, error) ? fit_of(j, pattern, i)->spoils : example;
    while (start < stop && pattern_kinds[pattern]) {
        if (fits_within(j, pattern, start, error)) {
            add_trait(j, start, start + width, pattern_kinds[pattern], RC_CERTAIN,
                      fit_of(j, pattern, start)->spoils);
            start += width;
        } else if (are_zero(j, start, start + 1)) {
            start++;
        } else {
            break;
        }
    }
    if (start >= stop)
        return;
    j->count = count;
    add_trait(j, first, stop, pattern_kinds[pattern], RC_DOUBTFUL, example);
}

static void find_exact(axis_verdict *j, rc_pattern pattern) {
    for (;;) {
        int32_t best = -1;
        for (int32_t i = 0; i + rc_pattern_width(pattern) <= j->axis->width; i++)
            if (fits_always(j, pattern, i) &&
                (best < 0 || fit_of(j, pattern, i)->error < fit_of(j, pattern, best)->error))
                best = i;
        if (best < 0)
            return;
        settle(j, pattern, best);
    }
}

/* Rotations that were not normalised, or that have bad rows among them. */
static bool fits_roughly(const axis_verdict *j, rc_pattern pattern, int32_t start) {
    const rc_fit *fit = fit_of(j, pattern, start);
    int64_t vectors = vectors_with_values(j, fit);
    /* Any numbers of the right size have roughly the length of a quaternion, or of two axes. */
    bool is_telling = pattern < RC_PATTERN_ROT6D || fit->exact == vectors ||
                      (pattern != RC_PATTERN_QUAT && 2 * fit->exact > vectors) ||
                      (pattern == RC_PATTERN_ROT6D && fit->spoils.count >= FEWEST_ROWS) ||
                      (fit->flips.count && vectors >= FEWEST_ROWS &&
                       (2 * fit->flips.count >= fit->spoils.count || 2 * fit->exact > vectors ||
                        fit->exact + fit->rough == vectors));
    bool fits_mostly = is_telling && 2 * (fit->exact + fit->rough) > vectors && fit->spoils.count;
    /* Some episodes may hold it while the others hold something else. */
    bool fits_at_times = fit->steady_spoils >= (fit->flips.count ? 1 : FEWEST_ROWS);
    return (fits_mostly || fits_at_times) && is_free(j, start, rc_pattern_width(pattern)) &&
           turns(j, pattern, start);
}

static int64_t support(const rc_fit *fit) {
    return 2 * fit->exact + fit->rough + fit->flips.count;
}

static void find_rough(axis_verdict *j, rc_pattern pattern) {
    int32_t width = rc_pattern_width(pattern);
    for (int32_t i = 0; i + width <= j->axis->width; i++) {
        if (!fits_roughly(j, pattern, i))
            continue;
        for (int32_t rival = i + 1; rival < i + width && rival + width <= j->axis->width; rival++)
            if (fits_roughly(j, pattern, rival) &&
                support(fit_of(j, pattern, rival)) > support(fit_of(j, pattern, i)))
                i = rival;
        const rc_fit *fit = fit_of(j, pattern, i);
        add_trait(j, i, i + width, pattern_kinds[pattern], RC_DOUBTFUL,
                  fit->flips.count ? fit->flips : fit->spoils);
    }
}

/* Whether it often moves by a large part of a turn, as no sampled angle does. */
static bool is_noise(const rc_column_counts *c, int unit) {
    return 10 * c->angles[unit].swings > c->steps;
}

/* Its other parts are other streams, so it cannot be slerped. */
static void find_quaternion_part(axis_verdict *j) {
    const rc_axis_counts *axis = j->axis;
    bool fits = axis->negations.count && is_free(j, 0, axis->width);
    for (int32_t i = 0; fits && i < axis->width; i++)
        fits = rc_column_size(&axis->columns[i]) < 1.01;
    if (fits)
        add_trait(j, 0, axis->width, RC_KIND_PLAIN, RC_DOUBTFUL, axis->negations);
}

static void find_leaps(axis_verdict *j) {
    for (int32_t i = 0; i + 3 <= j->axis->width; i++) {
        const rc_leaps *leaps = &j->axis->leaps[i];
        const rc_column_counts *c = &j->axis->columns[i];
        int unit = rc_column_size(c + 1) > 45 ? RC_IN_DEGREES : RC_IN_RADIANS;
        if (is_free(j, i, 3) && leaps->rotvec.count > 3 * leaps->others)
            add_trait(j, i, i + 3, RC_KIND_ROTVEC, RC_DOUBTFUL, leaps->rotvec);
        else if (is_free(j, i, 3) && leaps->gimbal[unit].count && !is_noise(c, unit) &&
                 rc_column_size(c + 1) < 0.251 * rc_full_turn_in(unit))
            add_trait(j, i, i + 3,
                      unit == RC_IN_DEGREES ? RC_KIND_EULER_XYZ_DEG : RC_KIND_EULER_XYZ,
                      RC_DOUBTFUL, leaps->gimbal[unit]);
    }
}

/* An angle stays within one turn, and the other way round its wraps are like its other steps.
 * Noise, and a force that comes and goes, do neither. */
static void find_angle(axis_verdict *j, int32_t column, int unit) {
    const rc_column_counts *c = &j->axis->columns[column];
    const rc_angle_counts *angle = &c->angles[unit];
    double turn = rc_full_turn_in(unit), slack = turn / 1000;
    double usual = c->distinct == 3 ? 2 * angle->widest_step + turn / 50 : slack;
    usual = c->steps < FEWEST_ROWS ? fmin(usual, turn / 10) : usual;
    if (j->taken[column] || !angle->wraps.count || angle->shortest_wrap > usual ||
        is_noise(c, unit) || c->most - c->least > turn + slack || rc_column_size(c) > turn + slack)
        return;
    add_trait(j, column, column + 1, unit == RC_IN_DEGREES ? RC_KIND_ANGLE_DEG : RC_KIND_ANGLE,
              angle->wraps.count > angle->swings ? RC_CERTAIN : RC_DOUBTFUL, angle->wraps);
}

/* A sine of f cycles a row has steps of 2 sin(pi f) times its own size. A column that rests has
 * only its sensor's noise, so it does not count. */
static double quickest_cycles(const axis_verdict *j) {
    const rc_column_counts *columns = j->axis->columns;
    double widest = 0, quickest = 0;
    for (int32_t i = 0; i < j->axis->width; i++)
        widest = j->taken[i] ? widest : fmax(widest, rc_column_spread(&columns[i]));
    for (int32_t i = 0; i < j->axis->width; i++)
        if (!j->taken[i] && rc_column_spread(&columns[i]) > widest / 100)
            quickest = fmax(quickest, columns[i].step_squares / rc_column_spread(&columns[i]));
    return asin(fmin(sqrt(quickest) / 2, 1)) / M_PI;
}

static int compare_traits(const void *a, const void *b) {
    return ((const rc_trait *)a)->start - ((const rc_trait *)b)->start;
}

static bool judge_axis(axis_verdict *j, rc_kinds_spec declared, rc_arena *arena, rc_error *error) {
    int32_t width = j->axis->width;
    j->taken = rc_arena_array(arena, (size_t)width, sizeof *j->taken);
    j->traits = rc_arena_array(arena, (size_t)width, sizeof *j->traits);
    if (!j->taken || !j->traits)
        return rc_fail_memory(error);
    int64_t start, stop;
    for (size_t i = 0; i < declared.count; i++)
        if (rc_column_range_resolve(declared.entries[i].columns, width, &start, &stop))
            take(j, start, stop);
    for (rc_pattern pattern = 0; pattern < RC_PATTERN_COUNT; pattern++)
        find_exact(j, pattern);
    for (rc_pattern pattern = 0; pattern < RC_PATTERN_COUNT; pattern++)
        find_rough(j, pattern);
    find_quaternion_part(j);
    find_leaps(j);
    for (int32_t i = 0; i < width; i++) {
        const rc_column_counts *c = &j->axis->columns[i];
        for (int unit = 0; unit < RC_ANGLE_UNITS; unit++)
            find_angle(j, i, unit);
        /* A simulator's resting body flickers between two neighbouring floats. */
        bool are_apart = c->most - c->least > 1e-4 * fmax(rc_column_size(c), 1);
        if (!j->taken[i] && c->distinct == 2 && c->changes.count && are_apart)
            add_trait(j, i, i + 1, RC_KIND_DISCRETE, RC_ADVISED, c->changes);
    }
    qsort(j->traits, j->count, sizeof *j->traits, compare_traits);
    return true;
}

/* Whether the last two axes are one matrix, or were declared so. */
static bool is_matrix(const axis_verdict *j, rc_kinds_spec declared, const rc_row_type *row) {
    if (declared.count)
        return rc_kinds_width(declared, row) == j->axis->width;
    for (size_t i = 0; i < j->count; i++)
        if (j->traits[i].stop - j->traits[i].start != j->axis->width)
            return false;
    return j->has_rotation;
}

bool rc_evidence_judge(const rc_evidence *evidence, rc_kinds_spec declared, rc_arena *arena,
                       rc_traits *traits, rc_error *error) {
    for (int s = evidence->axis_count - 1;; s--) {
        axis_verdict j = {&evidence->axes[s],
                          .least_error = (double)rc_dtype_resolution(evidence->row.dtype, 1)};
        if (!judge_axis(&j, declared, arena, error))
            return false;
        if (s == 0 || is_matrix(&j, declared, &evidence->row)) {
            *traits = (rc_traits){j.traits, j.count, quickest_cycles(&j)};
            return true;
        }
    }
}

const char *rc_trait_likeness(const rc_trait *trait) {
    int32_t width = trait->stop - trait->start;
    return trait->kind  ? rc_kind_names[trait->kind]
           : width < 4  ? "a part of a quaternion"
           : width < 12 ? "rotations of 3 by 2"
                        : "poses of 3 by 4";
}

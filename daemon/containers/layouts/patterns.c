#include "daemon/containers/layouts/patterns.h"

#include <math.h>
#include <stdlib.h>

/* So many rule out a column of measurements. */
enum { FIRST_ROWS = 256 };

typedef struct column_values {
    double *values;
    int32_t count;
    double last; /* of all its rows */
    double least, most;
    bool is_whole, is_binary; /* the latter holds 0 and at most one other value */
} column_values;

static void add_start(rc_pattern *p, int32_t row) {
    int32_t length = row - p->last_start;
    p->shortest = p->count == 0 || length < p->shortest ? length : p->shortest;
    p->longest = length > p->longest ? length : p->longest;
    p->last_start = row;
    if (p->count < RC_PATTERN_STARTS)
        p->starts[p->count] = row;
    p->count++;
}

/* The rarer value is the flag. */
static rc_pattern as_flags(const column_values *c) {
    int32_t set = 0;
    for (int32_t i = 0; i < c->count; i++)
        set += c->values[i] != 0;
    bool flag = 2 * set <= c->count, on_first = (c->values[0] != 0) == flag,
         on_last = (c->last != 0) == flag, starts = on_first && !on_last;
    rc_pattern p = {starts ? RC_LAYOUT_STARTS : RC_LAYOUT_FLAGS, .is_inverted = !flag,
                    .is_anchored = on_first != on_last};
    for (int32_t i = 1; i < c->count; i++) {
        bool before = (c->values[i - 1] != 0) == flag, own = (c->values[i] != 0) == flag;
        if (before != own && own == starts)
            add_start(&p, i);
    }
    /* A few episodes may have one row. */
    p.is_pure = 4 * (flag ? set : c->count - set) <= 5 * (p.count + (on_first || on_last));
    return p;
}

static bool runs_out_of_bits(const column_values *c, const rc_pattern *p) {
    return c->most >= INT8_MAX && exp2(round(log2(c->most + 1))) == c->most + 1 &&
           (p->count == 1 || p->longest == c->most + 1 - c->least);
}

/* As the nanoseconds past each second are, or the microseconds that fit 32 bits. */
static bool is_part_of_a_clock(const column_values *c) {
    double share = c->most / pow(1000, floor(log10(c->most) / 3) + 1);
    return c->is_whole && (share >= 0.8 || fabs(c->most / UINT32_MAX - 1) < 1e-3);
}

static rc_pattern as_counter(const column_values *c) {
    rc_pattern p = {RC_LAYOUT_RESTARTS, .is_pure = !c->is_whole || c->least == 0 || c->least == 1};
    int32_t rises = 0;
    const double *v = c->values;
    for (int32_t i = 1; i < c->count; i++) {
        rises += v[i] > v[i - 1];
        /* An episode of one row repeats the least. */
        p.is_pure &= v[i] == c->least || (c->is_whole ? v[i] == v[i - 1] + 1 : v[i] > v[i - 1]);
        if (v[i] >= v[i - 1])
            continue;
        double next = i + 1 < c->count ? v[i + 1] : v[i];
        /* One stamp out of place falls too, but the next is back where it was. */
        if (v[i] - c->least > 2 * fmax(next - v[i], 0) || (next > v[i - 1] && i - p.last_start > 2))
            return (rc_pattern){0};
        add_start(&p, i);
    }
    /* A measurement may rest at its least, but a clock runs. */
    p.is_pure &= c->is_whole || 4 * (c->count - 1 - rises) <= 5 * p.count;
    p.is_anchored = v[0] == c->least || (!c->is_whole && v[0] - c->least < v[1] - v[0]);
    p.wraps = p.count > 0 && (p.is_pure ? runs_out_of_bits(c, &p) : is_part_of_a_clock(c));
    return 4 * rises >= c->count ? p : (rc_pattern){0};
}

/* It runs down to the same value in each episode, or from the same. */
static rc_pattern as_countdown(const column_values *c) {
    rc_pattern p = {RC_LAYOUT_RESTARTS, .is_inverted = true, .is_pure = true};
    const double *v = c->values;
    bool to_least = true, from_most = v[0] == c->most;
    int32_t rests = 0;
    for (int32_t i = 1; i < c->count; i++) {
        if (v[i] < v[i - 1])
            continue;
        rests += v[i] == v[i - 1];
        to_least &= v[i - 1] == c->least;
        from_most &= v[i] == c->most;
        add_start(&p, i);
    }
    p.is_anchored = from_most || c->last == c->least;
    return (to_least || from_most) && 4 * rests <= p.count ? p : (rc_pattern){0};
}

/* dm_env's: 0 on an episode's first row, 2 on its last, and 1 between them. */
static bool are_step_types(const column_values *c) {
    bool are = c->is_whole && c->values[0] == 0 && c->least == 0 && c->most == 2 && c->last != 0;
    for (int32_t i = 1; are && i < c->count; i++)
        are = (c->values[i] == 0) == (c->values[i - 1] == 2);
    return are;
}

static rc_pattern as_ids(const column_values *c) {
    rc_pattern p = {RC_LAYOUT_IDS, .is_pure = true};
    for (int32_t i = 1; i < c->count; i++) {
        p.is_pure &= c->values[i] >= c->values[i - 1];
        if (c->values[i] != c->values[i - 1])
            add_start(&p, i);
    }
    return 2 * (p.count + 1) <= c->count ? p : (rc_pattern){0};
}

static rc_pattern of_rows(const column_values *c, bool is_clock) {
    rc_pattern p = c->is_binary ? as_flags(c) : (rc_pattern){0};
    if (p.count > 0)
        return p;
    p = as_counter(c);
    if (!p.is_pure && are_step_types(c))
        return as_flags(c);
    if (p.kind && (p.is_pure || c->is_whole || is_clock))
        return p;
    p = as_countdown(c);
    return p.kind || !c->is_whole || is_clock ? p : as_ids(c);
}

/* `shift` makes each value the row after an episode's last. */
static rc_pattern as_list(const column_values *c, rc_layout_kind kind, int32_t shift,
                          int32_t rows) {
    rc_pattern p = {kind, .is_pure = true};
    double end = 0;
    for (int32_t i = kind == RC_LAYOUT_OFFSETS; i < c->count; i++) {
        double before = end;
        end = c->values[i] + (kind == RC_LAYOUT_LENGTHS ? before : shift);
        if (end <= before || end > rows)
            return (rc_pattern){0};
        if (end < rows)
            add_start(&p, (int32_t)end);
    }
    p.is_anchored = rows - end <= 3.0 * p.longest;
    return (end == rows || kind == RC_LAYOUT_OFFSETS) && p.longest > 1 ? p : (rc_pattern){0};
}

static rc_pattern of_episodes(const column_values *c, int32_t rows) {
    if (c->values[0] == 0)
        return as_list(c, RC_LAYOUT_OFFSETS, 0, rows);
    rc_pattern p = as_list(c, RC_LAYOUT_LENGTHS, 0, rows);
    p = p.kind ? p : as_list(c, RC_LAYOUT_ENDS, 0, rows);
    return p.kind ? p : as_list(c, RC_LAYOUT_LAST_ROWS, 1, rows);
}

/* Keeps the first of each pair, if the second is that episode's end, last row or length. */
static bool keep_offsets(column_values *c, int32_t rows) {
    c->count /= 2;
    for (size_t i = 0; i < (size_t)c->count; i++) {
        double first = c->values[2 * i], second = c->values[2 * i + 1],
               next = i + 1 < (size_t)c->count ? c->values[2 * i + 2] : rows;
        if (second != next && second != next - 1 && second != next - first)
            return false;
        c->values[i] = first;
    }
    return c->values[0] == 0;
}

static bool read_values(const rc_tree *tree, const rc_numbers *numbers, rc_rows rows,
                        double *values, rc_error *error) {
    void *raw = malloc(rows.count * numbers->width * rc_dtype_size(numbers->dtype));
    bool ok = raw ? rc_numbers_read(tree, numbers, rows, raw, error) : rc_fail_memory(error);
    for (int64_t i = 0; ok && i < rows.count * numbers->width; i++)
        values[i] = rc_element_double(raw, numbers->dtype, (size_t)i);
    free(raw);
    return ok;
}

/* Leaves `count` at 0 unless every value is finite. */
static bool read_head(const rc_tree *tree, const rc_numbers *numbers, int32_t most,
                      column_values *c, rc_error *error) {
    int32_t rows = numbers->array.rows < most ? numbers->array.rows : most;
    free(c->values);
    *c = (column_values){calloc((size_t)(rows * numbers->width), sizeof *c->values),
                         (int32_t)(rows * numbers->width),
                         .least = INFINITY,
                         .most = -INFINITY,
                         .is_whole = true,
                         .is_binary = true};
    if (!c->values)
        return rc_fail_memory(error);
    if (!read_values(tree, numbers, (rc_rows){NULL, 0, rows}, c->values, error))
        return false;
    double set = 0;
    for (int32_t i = 0; i < c->count; i++) {
        double value = c->last = c->values[i];
        set = set == 0 ? value : set;
        c->is_binary &= value == 0 || value == set;
        c->is_whole &= value == floor(value);
        c->least = fmin(c->least, value);
        c->most = fmax(c->most, value);
        c->count = isfinite(value) ? c->count : 0;
    }
    return true;
}

bool rc_pattern_read(const rc_tree *tree, const rc_numbers *numbers, int32_t rows, bool is_clock,
                     rc_pattern *pattern, rc_error *error) {
    int32_t own = numbers->array.rows;
    bool lists = own != rows, pairs = numbers->width == 2;
    *pattern = (rc_pattern){0};
    if (own < 2 || numbers->width > 1 + lists || (lists && own > rows / 2 + 1))
        return true;
    column_values c = {0};
    bool ok = read_head(tree, numbers, FIRST_ROWS, &c, error);
    if (ok && own > FIRST_ROWS && c.count > 0 &&
        (c.is_whole || c.is_binary || is_clock || (!lists && of_rows(&c, false).kind)))
        ok = read_head(tree, numbers, lists ? RC_MAX_EPISODES : RC_PATTERN_ROWS, &c, error) &&
             (lists || read_values(tree, numbers, (rc_rows){NULL, own - 1, 1}, &c.last, error));
    if (ok && c.count > 0 && !lists)
        *pattern = of_rows(&c, is_clock);
    else if (ok && c.count > 0 && c.is_whole && (!pairs || keep_offsets(&c, rows)))
        *pattern = of_episodes(&c, rows);
    free(c.values);
    return ok;
}

/* attention, with the queries in `x`. Where all keys are padding it gives zeros.
 *
 * A task takes one tile of one head's queries through that head's keys, a tile at a time, with an
 * online softmax. Padded keys are never read. */
#include "kernels/ops/product.h"

typedef struct attending {
    const rc_cpu_op *call;
    int64_t item, head, first_query, query_count;
    int64_t picks[RC_TILE], pick_count; /* the keys in hand */
    float peaks[RC_TILE], totals[RC_TILE];
    float *left, *right, *scores; /* a tile each */
    float *sums;                  /* as many tiles as span the result's width */
} attending;

static int64_t head_start(const attending *work, const rc_operand *operand) {
    return work->item * operand->item_stride + work->head * operand->head_stride;
}

static rc_block picked(const attending *work, const rc_operand *operand, int64_t column,
                       int64_t width) {
    return (rc_block){operand->data,    head_start(work, operand) + column,  operand->row_stride,
                      work->pick_count, rc_at_most(width - column, RC_TILE), work->picks};
}

static void score_keys(attending *work) {
    const rc_op_job *job = work->call->job;
    int64_t first = head_start(work, &job->x) + work->first_query * job->x.row_stride;
    rc_tile_clear(work->scores, work->query_count);
    for (int64_t k = 0; k < job->depth; k += RC_TILE) {
        rc_block keys = picked(work, &job->keys, k, job->depth);
        rc_block queries = {job->x.data,       first + k,    job->x.row_stride,
                            work->query_count, keys.columns, NULL};
        rc_tile_load(work->call, queries, work->left);
        rc_tile_load_transposed(work->call, keys, work->right);
        rc_tile_add_product(work->left, work->right, queries.rows, keys.columns, keys.rows,
                            work->scores);
    }
}

RC_VECTORISED static void scale(float *values, int64_t count, float factor) {
    for (int64_t i = 0; i < count; i++)
        values[i] *= factor;
}

static float *sums_at(const attending *work, int64_t query, int64_t column) {
    return work->sums + (column + query) * RC_TILE;
}

/* Turns scores into weights, and fades what was summed under a lower peak. */
static void weigh_scores(attending *work) {
    const rc_op_job *job = work->call->job;
    for (int64_t query = 0; query < work->query_count; query++) {
        float *scores = work->scores + query * RC_TILE;
        scale(scores, work->pick_count, job->depth ? 1 / sqrtf((float)job->depth) : 1);
        float peak = fmaxf(work->peaks[query], rc_cpu_peak(scores, work->pick_count));
        float shift = rc_softmax_shift(peak);
        float fade = rc_exp2((work->peaks[query] - shift) * RC_LOG2_E);
        work->peaks[query] = peak;
        work->totals[query] =
            work->totals[query] * fade + rc_cpu_exponentiate(scores, work->pick_count, shift);
        for (int64_t column = 0; column < job->width; column += RC_TILE)
            scale(sums_at(work, query, column), RC_TILE, fade);
    }
}

static void take_keys(attending *work) {
    const rc_op_job *job = work->call->job;
    score_keys(work);
    weigh_scores(work);
    for (int64_t column = 0; column < job->width; column += RC_TILE) {
        rc_block values = picked(work, &job->values, column, job->width);
        rc_tile_load(work->call, values, work->right);
        rc_tile_add_product(work->scores, work->right, work->query_count, values.rows,
                            values.columns, sums_at(work, 0, column));
    }
    work->pick_count = 0;
}

static void write_results(const attending *work) {
    const rc_op_job *job = work->call->job;
    for (int64_t query = 0; query < work->query_count; query++) {
        int64_t first =
            head_start(work, &job->out) + (work->first_query + query) * job->out.row_stride;
        for (int64_t column = 0; column < job->width; column += RC_TILE) {
            float *sums = sums_at(work, query, column);
            int64_t count = rc_at_most(job->width - column, RC_TILE);
            scale(sums, count, rc_softmax_factor(work->totals[query]));
            rc_cpu_narrow(work->call, sums, count, job->out.data, first + column);
        }
    }
}

static void attend(const rc_cpu_op *call, int64_t task, float *scratch) {
    const rc_op_job *job = call->job;
    int64_t tiles = rc_tiles(job->rows, RC_TILE);
    attending work = {.call = call,
                      .item = task / tiles / job->heads,
                      .head = task / tiles % job->heads,
                      .first_query = task % tiles * RC_TILE,
                      .left = scratch};
    work.query_count = rc_at_most(job->rows - work.first_query, RC_TILE);
    work.right = work.left + RC_TILE_FLOATS;
    work.scores = work.right + RC_TILE_FLOATS;
    work.sums = work.scores + RC_TILE_FLOATS;
    for (int64_t query = 0; query < work.query_count; query++)
        work.peaks[query] = -INFINITY;
    for (int64_t column = 0; column < job->width; column += RC_TILE)
        rc_tile_clear(sums_at(&work, 0, column), work.query_count);

    for (int64_t key = 0; key < job->key_count; key++) {
        if (!job->is_pad || !job->is_pad[work.item * job->key_count + key])
            work.picks[work.pick_count++] = key;
        if (work.pick_count == RC_TILE)
            take_keys(&work);
    }
    if (work.pick_count > 0)
        take_keys(&work);
    write_results(&work);
}

static bool run_on_cpu(const rc_cpu_op *call, rc_error *error) {
    const rc_op_job *job = call->job;
    rc_cpu_tasks tasks = {attend, job->items * job->heads * rc_tiles(job->rows, RC_TILE),
                          job->key_count * (job->depth + job->width + RC_TILE),
                          (3 + rc_tiles(job->width, RC_TILE)) * RC_TILE_FLOATS};
    return rc_cpu_run_tasks(call, tasks, error);
}

static const char *fit(rc_op_shapes *shapes) {
    shapes->width_out /= 3;
    if (!shapes->has_steps || shapes->sample.rank != 2)
        return "an output with steps, each of them one row of numbers";
    if (shapes->width_in % (3 * (int64_t)shapes->heads) != 0)
        return "a last axis that is a multiple of 3 times `heads`";
    return NULL;
}

/* A row holds q, k and v, each with its heads side by side. */
static void arrange(rc_op_job *job, int64_t samples) {
    int64_t head = job->width / job->heads, steps = job->rows / samples;
    job->x.head_stride = job->out.head_stride = head;
    job->x.item_stride = steps * job->x.row_stride;
    job->out.item_stride = steps * job->out.row_stride;
    job->keys = rc_op_input_part(job, 1);
    job->values = rc_op_input_part(job, 2);
    job->width = job->depth = head;
    job->items = samples;
    job->rows = job->key_count = steps;
}

rc_cuda_kernel rc_cuda_attention;

const rc_op rc_op_attention = {
    .name = "attention",
    .keys = {{"heads", .field = RC_FIELD_HEADS, .least = 1, .most = 1 << 16, .fallback = 1}},
    .attends = true,
    .fit = fit,
    .arrange = arrange,
    .cpu = run_on_cpu,
    .cuda = RC_IF_CUDA(rc_cuda_attention),
};

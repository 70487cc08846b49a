#include "tests/kernels/op_reference.h"
#include "tests/kernels/harness.h"

#include <math.h>

static const double *row_of(rc_operand operand, int64_t item, int64_t head, int64_t row) {
    return (const double *)operand.data + item * operand.item_stride + head * operand.head_stride +
           row * operand.row_stride;
}

static double element_or(const void *array, int64_t i, double absent) {
    return array ? ((const double *)array)[i] : absent;
}

static double activate(rc_activation activation, double x) {
    switch (activation) {
    case RC_ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case RC_ACTIVATION_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    case RC_ACTIVATION_SILU:
        return x / (1 + exp(-x));
    default:
        return x;
    }
}

static expected dot(const double *a, const double *b, int64_t count) {
    expected sum = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        sum.value += a[i] * b[i];
        sum.size += fabs(a[i] * b[i]);
    }
    return sum;
}

static void softmax(expected *row, int64_t width) {
    double peak = -INFINITY, total = 0;
    for (int64_t i = 0; i < width; i++)
        peak = fmax(peak, row[i].value);
    for (int64_t i = 0; i < width; i++)
        total += row[i].value = row[i].value == -INFINITY ? 0 : exp(row[i].value - peak);
    for (int64_t i = 0; i < width; i++)
        row[i].size = 2 * (row[i].value = total == 0 ? 0 : row[i].value / total);
}

static void normalise(const rc_op_job *job, expected *row) {
    double mean = 0, variance = 0, width = (double)job->width;
    for (int64_t i = 0; i < job->width; i++)
        mean += row[i].value / width;
    for (int64_t i = 0; i < job->width; i++)
        variance += pow(row[i].value - mean, 2) / width;
    for (int64_t i = 0; i < job->width; i++) {
        double normal = (row[i].value - mean) / sqrt(variance + job->number);
        double weight = element_or(job->weight, i, 1), bias = element_or(job->bias, i, 0);
        row[i] = (expected){normal * weight + bias, (fabs(normal) + 1) * fabs(weight) + fabs(bias)};
    }
}

static void attend(const rc_op_job *job, int64_t row, expected *result) {
    int64_t item = row / job->rows / job->heads, head = row / job->rows % job->heads;
    const double *query = row_of(job->x, item, head, row % job->rows);
    expected *weights = host_alloc((size_t)job->key_count * sizeof *weights);
    for (int64_t key = 0; key < job->key_count; key++) {
        double score = dot(query, row_of(job->keys, item, head, key), job->depth).value;
        bool is_pad = job->is_pad && job->is_pad[item * job->key_count + key];
        weights[key].value = is_pad ? -INFINITY : score / sqrt((double)job->depth);
    }
    softmax(weights, job->key_count);
    for (int64_t i = 0; i < job->width; i++)
        result[i] = (expected){0, 0};
    for (int64_t key = 0; key < job->key_count; key++) {
        const double *value = row_of(job->values, item, head, key);
        for (int64_t i = 0; weights[key].value != 0 && i < job->width; i++) {
            result[i].value += weights[key].value * value[i];
            result[i].size += weights[key].value * fabs(value[i]);
        }
    }
    free(weights);
}

static expected expect_element(tested_op op, const rc_op_job *job, int64_t row, int64_t i) {
    const double *x = row_of(job->x, 0, 0, row);
    const double *other = job->other.data ? row_of(job->other, 0, 0, row % job->other_rows) : NULL;
    double value;
    switch (op) {
    case LINEAR: {
        expected sum = dot(x, (const double *)job->weight + i * job->depth, job->depth);
        double bias = element_or(job->bias, i, 0);
        return (expected){activate(job->activation, sum.value + bias), sum.size + fabs(bias)};
    }
    case SILU_MUL:
        value = activate(RC_ACTIVATION_SILU, x[i]) * element_or(other, i, NAN);
        break;
    case RELU_SCALE:
        value = activate(RC_ACTIVATION_RELU, x[i]) * element_or(other, i, job->number);
        break;
    default:
        value = x[i] + element_or(other, i, 0);
    }
    return (expected){value, fabs(value)};
}

void expect_row(tested_op op, const rc_op_job *job, int64_t row, expected *result) {
    if (op == ATTENTION) {
        attend(job, row, result);
        return;
    }
    for (int64_t i = 0; i < job->width; i++)
        result[i] = expect_element(op, job, row, i);
    if (op == SOFTMAX)
        softmax(result, job->width);
    if (op == LAYER_NORM)
        normalise(job, result);
}

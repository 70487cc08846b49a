/* Behaviour cloning in C: a linear policy from `state` to `action`, fitted by gradient descent.
 *
 *   cc train.c $(pkg-config --cflags --libs robocached) -o train
 *   ./train spec.yaml [ENDPOINT]
 *
 * The spec needs two float32 outputs: `state`, and `action` with steps. */
#include <robocached.h>

#include <stdio.h>
#include <stdlib.h>

enum { EPOCHS = 5, BATCH_SIZE = 64 };

typedef struct policy {
    int64_t inputs, steps, columns;
    double *weights, *gradient; /* [steps * columns][inputs + 1], the bias last */
    double squared_error, targets;
} policy;

static int64_t numbers_per_sample(const DLTensor *tensor) {
    int64_t count = 1;
    for (int axis = 1; axis < tensor->ndim; axis++)
        count *= tensor->shape[axis];
    return count;
}

static bool is_float32(const DLTensor *tensor) {
    return tensor && tensor->dtype.code == kDLFloat && tensor->dtype.bits == 32;
}

static bool create_policy(policy *model, const rc_batch *batch) {
    const DLTensor *state = rc_batch_tensor(batch, "state");
    const DLTensor *action = rc_batch_tensor(batch, "action");
    const DLTensor *is_pad = rc_batch_tensor(batch, "action_is_pad");
    if (!is_float32(state) || !is_float32(action) || !is_pad)
        return false;
    model->inputs = numbers_per_sample(state);
    model->steps = numbers_per_sample(is_pad);
    model->columns = numbers_per_sample(action) / model->steps;
    size_t count = (size_t)(model->steps * model->columns * (model->inputs + 1));
    model->weights = calloc(2 * count, sizeof(double));
    model->gradient = model->weights ? model->weights + count : NULL;
    return model->weights != NULL;
}

static void learn_from(policy *model, const float *state, const float *action, const bool *is_pad) {
    /* Dividing by the input's energy keeps one learning rate stable for data of any scale. */
    double energy = 1;
    for (int64_t i = 0; i < model->inputs; i++)
        energy += (double)state[i] * state[i];
    for (int64_t out = 0; out < model->steps * model->columns; out++) {
        if (is_pad[out / model->columns])
            continue;
        const double *weights = model->weights + out * (model->inputs + 1);
        double *gradient = model->gradient + out * (model->inputs + 1);
        double miss = weights[model->inputs] - action[out];
        for (int64_t i = 0; i < model->inputs; i++)
            miss += weights[i] * state[i];
        for (int64_t i = 0; i < model->inputs; i++)
            gradient[i] += miss * state[i] / energy;
        gradient[model->inputs] += miss / energy;
        model->squared_error += miss * miss;
        model->targets++;
    }
}

static void train_step(policy *model, const rc_batch *batch) {
    const float *states = rc_batch_tensor(batch, "state")->data;
    const float *actions = rc_batch_tensor(batch, "action")->data;
    const bool *is_pad = rc_batch_tensor(batch, "action_is_pad")->data;
    int64_t outputs = model->steps * model->columns;
    for (int64_t i = 0; i < rc_batch_size(batch); i++)
        learn_from(model, states + i * model->inputs, actions + i * outputs,
                   is_pad + i * model->steps);
    for (int64_t i = 0; i < outputs * (model->inputs + 1); i++) {
        model->weights[i] -= model->gradient[i] / rc_batch_size(batch);
        model->gradient[i] = 0;
    }
}

/* Returns why it failed, or NULL. */
static const char *train_epoch(policy *model, rc_loader *loader, rc_error *error) {
    rc_batch *batch;
    rc_status status;
    model->squared_error = model->targets = 0;
    while ((status = rc_next(loader, RC_FOREVER, &batch, error)) == RC_OK) {
        if (!model->weights && !create_policy(model, batch))
            return "the spec needs two float32 outputs: `state`, and `action` with steps";
        train_step(model, batch);
        if (rc_release(batch, NULL, error) != RC_OK)
            return error->message;
    }
    return status == RC_END_OF_EPOCH ? NULL : error->message;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s SPEC [ENDPOINT]\n", argv[0]);
        return 2;
    }
    rc_options options = RC_OPTIONS_INIT;
    options.spec_path = argv[1];
    options.endpoint = argc > 2 ? argv[2] : NULL;
    options.batch_size = BATCH_SIZE;

    rc_loader *loader = NULL;
    rc_error error;
    policy model = {0};
    const char *fault = rc_open(&options, &loader, &error) == RC_OK ? NULL : error.message;
    for (size_t i = 0; !fault && i < rc_num_warnings(loader); i++)
        fprintf(stderr, "warning: %s\n", rc_warning_at(loader, i));
    for (int epoch = 0; epoch < EPOCHS && !fault; epoch++)
        if (!(fault = train_epoch(&model, loader, &error)))
            printf("epoch %d: loss %.6f\n", epoch, model.squared_error / model.targets);
    if (fault)
        fprintf(stderr, "%s\n", fault);
    rc_close(loader);
    free(model.weights);
    return fault ? 1 : 0;
}

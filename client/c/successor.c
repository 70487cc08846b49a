#include "client/c/successor.h"

#include <string.h>

static bool refuse(const char *what, const char *change, rc_error *error) {
    return rc_fail(error, RC_ERROR_DATA,
                   "the loader cannot go on with the same batches: %s %s since it was opened. Open "
                   "a new loader to use the data as it is now",
                   what, change);
}

static bool lists_fingerprint(const rc_wire_opened *opened, const char *name) {
    for (uint32_t i = 0; i < opened->input_count; i++)
        if (strcmp(opened->inputs[i].name, name) == 0)
            return true;
    return false;
}

static bool is_same_fingerprint(const rc_wire_fingerprint *a, const rc_wire_fingerprint *b) {
    return a->hash == b->hash && strcmp(a->name, b->name) == 0;
}

static bool check_fingerprints(const rc_wire_opened *first, const rc_wire_opened *now,
                               rc_error *error) {
    uint32_t i = 0;
    while (i < first->input_count && i < now->input_count &&
           is_same_fingerprint(&first->inputs[i], &now->inputs[i]))
        i++;
    bool was_more = i < first->input_count, is_more = i < now->input_count;
    if (was_more && !lists_fingerprint(now, first->inputs[i].name))
        return refuse(first->inputs[i].name, "has gone or changed", error);
    if (is_more && !lists_fingerprint(first, now->inputs[i].name))
        return refuse(now->inputs[i].name, "has been added", error);
    return (!was_more && !is_more) ||
           refuse((was_more ? first : now)->inputs[i].name, "has changed", error);
}

static bool have_same_tensors(const rc_wire_opened *a, const rc_wire_opened *b) {
    bool same = a->tensor_count == b->tensor_count && a->slot_bytes == b->slot_bytes;
    for (uint32_t i = 0; same && i < a->tensor_count; i++) {
        const rc_wire_tensor *x = &a->tensors[i], *y = &b->tensors[i];
        same = strcmp(x->name, y->name) == 0 && x->offset == y->offset && x->dtype == y->dtype &&
               x->rank == y->rank && memcmp(x->shape, y->shape, x->rank * sizeof *x->shape) == 0;
    }
    return same;
}

bool rc_check_successor(const rc_wire_opened *first, const rc_wire_opened *now, rc_error *error) {
    if (first->release && !now->release)
        return rc_fail(error, RC_ERROR_PROTOCOL,
                       "the new daemon is of release 0.1, and would give other batches; start one "
                       "of release %s",
                       first->release);
    if (!check_fingerprints(first, now, error))
        return false;
    if (now->samples != first->samples || now->fingerprint != first->fingerprint)
        return refuse("the episodes' names or lengths", "have changed", error);
    if (first->release && now->weights != first->weights)
        return refuse("the entries' shares", "have changed", error);
    if (!have_same_tensors(first, now))
        return refuse("the tensors' names, types or shapes", "have changed", error);
    return now->slots == first->slots ||
           rc_fail(error, RC_ERROR_PROTOCOL,
                   "the daemon did not give the slots that were asked for");
}

/* The split of whole episodes into a train and a validation part. */
#ifndef RC_SAMPLER_HOLDOUT_H
#define RC_SAMPLER_HOLDOUT_H

#include <stdbool.h>
#include <stdint.h>

/* Marks the validation episodes among at least two: the nearest whole number to their share, but
 * never none or all. Each item gives its own share, to within one episode. `items` never decreases.
 */
void rc_holdout_mark(const int32_t *items, int32_t count, double fraction, uint64_t seed,
                     bool *validation);

#endif

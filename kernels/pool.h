/* Worker threads for loops whose iterations are independent. */
#pragma once

#include "proto/error.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rc_pool rc_pool;
typedef void rc_pool_body(void *context, int64_t begin, int64_t end);

/* `threads` counts the caller; 0 takes one for each core that the process may use, within its
 * CPU quota. */
bool rc_pool_open(int threads, rc_pool **pool, rc_error *error);
void rc_pool_close(rc_pool *pool);
int rc_pool_threads(const rc_pool *pool);

/* Calls `body` on runs of at most `grain` that cover [0, count), and returns when all have ended.
 * Any number of threads may call it at once. The caller works too, so it progresses even when all
 * workers are busy, or gone after a fork. */
void rc_pool_run(rc_pool *pool, int64_t count, int64_t grain, rc_pool_body *body, void *context);

typedef bool rc_pool_task(void *context, int64_t index, rc_error *error);

/* The same for tasks that may fail, one at a time. The error is that of the lowest index to fail,
 * which goes to `failed` unless that is NULL. Later tasks may be left out. */
bool rc_pool_try(rc_pool *pool, int32_t count, rc_pool_task *task, void *context, int32_t *failed,
                 rc_error *error);

#ifdef __cplusplus
}
#endif

#include "daemon/cache/cache.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>

/* Whole pages on every kind of host. The cache holds four. */
static const size_t unit = 64 << 10;

static rc_pool *pool;
static rc_backend *backend;
static rc_cache *cache;

static void set_up(void) {
    cr_assert(rc_pool_open(1, &pool, NULL) && rc_backend_open_cpu(pool, &backend, NULL) &&
              rc_cache_open(backend, 4 * unit, "--limit", &cache, NULL));
}

static void tear_down(void) {
    rc_cache_close(cache);
    backend->ops->close(backend);
    rc_pool_close(pool);
}

TestSuite(cache, .init = set_up, .fini = tear_down);

/* Holds a segment, and loads it with its name if it fits. */
static rc_segment *want(uint64_t name, size_t units, size_t rank) {
    rc_segment *segment = rc_cache_hold(cache, (rc_segment_key){7, name}, units * unit, rank);
    void *memory = rc_cache_begin_load(cache, segment);
    if (memory) {
        memset(memory, (int)name, units * unit);
        rc_cache_end_load(cache, segment, true);
    }
    return segment;
}

static void drop_all(rc_segment **segments, size_t count) {
    for (size_t i = 0; i < count; i++)
        rc_cache_drop(cache, segments[i]);
}

Test(cache, equal_keys_share_one_copy_that_outlasts_its_holders) {
    rc_segment *first = want(1, 3, 0), *second = want(1, 3, 0);
    cr_assert(first == second && rc_segment_memory(first));
    drop_all((rc_segment *[]){first, second}, 2);
    rc_segment *again = rc_cache_hold(cache, (rc_segment_key){7, 1}, 3 * unit, 0);
    cr_assert_eq(rc_segment_memory(again)[0], 1);
    rc_cache_drop(cache, again);
}

Test(cache, a_held_segment_gives_way_only_to_a_lower_rank) {
    rc_segment *wide = want(1, 2, 100), *narrow = want(2, 2, 10), *also_wide = want(3, 1, 100);
    cr_assert(rc_segment_memory(wide) && !rc_segment_memory(also_wide));
    rc_segment *too_large = want(4, 3, 50);
    cr_assert(rc_segment_memory(wide) && !rc_segment_memory(too_large), "nothing goes in vain");
    rc_segment *between = want(5, 2, 50);
    cr_assert(!rc_segment_memory(wide) && rc_segment_memory(narrow) && rc_segment_memory(between));
    rc_cache_drop(cache, narrow);
    cr_assert(rc_cache_begin_load(cache, wide), "what nobody holds gives way to anything");
    rc_cache_end_load(cache, wide, false);
    cr_assert(!rc_segment_memory(wide) && rc_segment_memory(between));
    drop_all((rc_segment *[]){wide, also_wide, too_large, between}, 4);
}

Test(cache, reservations_win_up_to_the_limit) {
    rc_segment *narrow = want(1, 2, 0), *wide = want(2, 2, 9);
    uint64_t version = rc_cache_version(cache);
    cr_assert(rc_cache_reserve(cache, 1, NULL));
    cr_assert(rc_segment_memory(narrow) && !rc_segment_memory(wide));
    cr_assert_neq(rc_cache_version(cache), version);
    rc_error error;
    cr_assert_not(rc_cache_reserve(cache, 4 * unit, &error));
    cr_assert(error.status == RC_ERROR_RESOURCE && strstr(error.message, "--limit is 256.0 KiB"));
    cr_assert(rc_segment_memory(narrow));
    rc_cache_unreserve(cache, 1);
    cr_assert(rc_cache_reserve(cache, 4 * unit, NULL) && !rc_segment_memory(narrow));
    rc_cache_unreserve(cache, 4 * unit);
    drop_all((rc_segment *[]){narrow, wide}, 2);
}

typedef struct churner {
    pthread_t thread;
    uint64_t first_name;
    int hits, faults;
} churner;

static void *churn(void *context) {
    churner *self = context;
    for (uint64_t turn = 0; turn < 2000; turn++) {
        uint64_t name = (self->first_name + turn) % 7;
        rc_segment *segment = want(name, 1, name);
        rc_cache_enter(cache);
        const char *memory = rc_segment_memory(segment);
        for (size_t at = 0; memory && at < unit; at += 512)
            self->faults += memory[at] != (char)name;
        self->hits += memory != NULL;
        rc_cache_leave(cache);
        if (turn % 5 == 0) {
            self->faults += !rc_cache_reserve(cache, unit, NULL);
            rc_cache_unreserve(cache, unit);
        }
        rc_cache_drop(cache, segment);
    }
    return NULL;
}

Test(cache, readers_never_lose_a_segment_to_an_eviction, .timeout = 120) {
    churner threads[4];
    for (int i = 0; i < 4; i++) {
        threads[i] = (churner){.first_name = (uint64_t)i};
        cr_assert_eq(pthread_create(&threads[i].thread, NULL, churn, &threads[i]), 0);
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i].thread, NULL);
        cr_expect(threads[i].hits > 0 && threads[i].faults == 0);
    }
}

Test(cache, what_is_shed_for_a_full_device_stays_out_until_memory_is_returned) {
    rc_segment *narrow = want(1, 1, 1), *wide = want(2, 1, 100);
    cr_assert(rc_cache_reserve(cache, unit, NULL));
    cr_assert_not(rc_cache_shed(cache, 3 * unit));
    cr_assert(rc_segment_memory(wide), "nothing goes in vain");
    cr_assert(rc_cache_shed(cache, unit));
    cr_assert(rc_segment_memory(narrow) && !rc_segment_memory(wide));
    cr_assert_null(rc_cache_begin_load(cache, wide));
    rc_cache_unreserve(cache, unit);
    cr_assert(rc_cache_begin_load(cache, wide));
    rc_cache_end_load(cache, wide, false);
    drop_all((rc_segment *[]){narrow, wide}, 2);
}

#include "daemon/dataset/shelf.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum { BUCKETS = 1 << 15 };

typedef struct item {
    rc_shelf_key key;
    size_t cost;
    int borrowers;
    bool filled;
    LIST_ENTRY(item) in_bucket;
    TAILQ_ENTRY(item) in_idle;
    max_align_t bytes[];
} item;

struct rc_shelf {
    pthread_mutex_t lock;
    pthread_cond_t settled;
    size_t budget, used;
    TAILQ_HEAD(, item) idle; /* those not on loan, oldest first */
    LIST_HEAD(bucket, item) buckets[BUCKETS];
};

rc_shelf *rc_shelf_open(size_t budget) {
    rc_shelf *shelf = calloc(1, sizeof *shelf);
    if (!shelf)
        return NULL;
    pthread_mutex_init(&shelf->lock, NULL);
    pthread_cond_init(&shelf->settled, NULL);
    shelf->budget = budget;
    TAILQ_INIT(&shelf->idle);
    return shelf;
}

static void discard(rc_shelf *shelf, item *old) {
    LIST_REMOVE(old, in_bucket);
    shelf->used -= old->cost;
    free(old);
}

static void shrink_to(rc_shelf *shelf, size_t bytes) {
    for (item *old = TAILQ_FIRST(&shelf->idle), *next; old && shelf->used > bytes; old = next) {
        next = TAILQ_NEXT(old, in_idle);
        TAILQ_REMOVE(&shelf->idle, old, in_idle);
        discard(shelf, old);
    }
}

void rc_shelf_clear(rc_shelf *shelf) {
    pthread_mutex_lock(&shelf->lock);
    shrink_to(shelf, 0);
    pthread_mutex_unlock(&shelf->lock);
}

void rc_shelf_close(rc_shelf *shelf) {
    if (!shelf)
        return;
    rc_shelf_clear(shelf);
    pthread_cond_destroy(&shelf->settled);
    pthread_mutex_destroy(&shelf->lock);
    free(shelf);
}

static item *find(struct bucket *bucket, const rc_shelf_key *key) {
    item *each = LIST_FIRST(bucket);
    while (each && memcmp(&each->key, key, sizeof *key) != 0)
        each = LIST_NEXT(each, in_bucket);
    return each;
}

rc_shelf_answer rc_shelf_borrow(rc_shelf *shelf, rc_shelf_key key, size_t size, bool wait,
                                void **bytes) {
    struct bucket *bucket = &shelf->buckets[(key.dataset[0] + (uint64_t)key.part) % BUCKETS];
    pthread_mutex_lock(&shelf->lock);
    item *found;
    while ((found = find(bucket, &key)) && !found->filled && wait)
        pthread_cond_wait(&shelf->settled, &shelf->lock);
    rc_shelf_answer answer = !found          ? RC_SHELF_EMPTY
                             : found->filled ? RC_SHELF_READY
                                             : RC_SHELF_BUSY;
    if (answer == RC_SHELF_READY && found->borrowers++ == 0)
        TAILQ_REMOVE(&shelf->idle, found, in_idle);
    if (answer == RC_SHELF_EMPTY && !(found = malloc(sizeof *found + size)))
        answer = RC_SHELF_NO_MEMORY;
    if (answer == RC_SHELF_EMPTY) {
        *found = (item){.key = key, .cost = sizeof *found + size, .borrowers = 1};
        LIST_INSERT_HEAD(bucket, found, in_bucket);
        shelf->used += found->cost;
        shrink_to(shelf, shelf->budget);
    }
    *bytes = answer == RC_SHELF_READY || answer == RC_SHELF_EMPTY ? found->bytes : NULL;
    pthread_mutex_unlock(&shelf->lock);
    return answer;
}

static item *item_of(void *bytes) {
    return (item *)((char *)bytes - offsetof(item, bytes));
}

void rc_shelf_filled(rc_shelf *shelf, void *bytes) {
    pthread_mutex_lock(&shelf->lock);
    item_of(bytes)->filled = true;
    pthread_cond_broadcast(&shelf->settled);
    pthread_mutex_unlock(&shelf->lock);
}

/* What is over the budget stays until room is next needed, so that one huge chunk is still reused.
 */
void rc_shelf_return(rc_shelf *shelf, void *bytes) {
    item *lent = item_of(bytes);
    pthread_mutex_lock(&shelf->lock);
    if (!lent->filled) {
        discard(shelf, lent);
        pthread_cond_broadcast(&shelf->settled);
    } else if (--lent->borrowers == 0) {
        TAILQ_INSERT_TAIL(&shelf->idle, lent, in_idle);
    }
    pthread_mutex_unlock(&shelf->lock);
}

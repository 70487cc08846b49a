/* A client's own thread. It does everything that waits for disk or device: it opens the feed, fills
 * slots in the order given, warms the cache in between, and closes the feed. So a slow client or
 * dataset holds up neither the loop nor the other clients. */
#pragma once

#include "daemon/engine/feed.h"

#include <uv.h>

typedef struct rc_worker rc_worker;

/* The answer to rc_worker_measure. */
typedef struct rc_measured {
    const char *json; /* valid until rc_worker_stop; or NULL, and `error` says why */
    rc_error error;
} rc_measured;

/* What has happened since the last look. */
typedef struct rc_worker_news {
    const rc_feed *feed; /* once it is open; valid until rc_worker_stop */
    rc_fill *filled;     /* in order */
    rc_fill *failed;     /* these came after `filled`, and `error` says why */
    bool ended;          /* after rc_worker_stop, or with `error` because the feed did not open */
    const rc_error *error;
    const rc_measured *measured; /* or NULL */
} rc_worker_news;

/* `request` and `label` outlive the worker. It signals `wake` whenever it has news. */
bool rc_worker_start(rc_engine *engine, const rc_wire_open *request, const char *label,
                     uv_async_t *wake, rc_worker **worker, rc_error *error);

void rc_worker_submit(rc_worker *worker, rc_fill *fills);

/* Asks for the feed's statistics. It may be called again once the news has brought the answer. */
void rc_worker_measure(rc_worker *worker);

/* Takes back the fills that have not been started. */
rc_fill *rc_worker_take_back(rc_worker *worker);

/* After a failure the worker rests until rc_worker_resume, so its error stays readable and nothing
 * overtakes the failed fills. */
rc_worker_news rc_worker_look(rc_worker *worker);
void rc_worker_resume(rc_worker *worker);

const rc_progress *rc_worker_progress(const rc_worker *worker);
const rc_meter *rc_worker_meter(const rc_worker *worker);

/* Whether its thread has had the CPU since the last such call. */
bool rc_worker_has_run(rc_worker *worker);

void rc_worker_stop(rc_worker *worker); /* does not wait */
void rc_worker_free(rc_worker *worker); /* once it has ended */

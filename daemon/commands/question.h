/* Asking a daemon for its report. */
#ifndef RC_COMMANDS_QUESTION_H
#define RC_COMMANDS_QUESTION_H

#include "proto/error.h"

#include <jansson.h>

typedef struct rc_question {
    const char *key, *server_key; /* paths, or NULL */
    double timeout;
} rc_question;

/* Appends the report to `reports`. It takes no lifeline, which would put off an idle exit. */
bool rc_question_ask(const rc_question *q, const char *endpoint, json_t *reports, rc_error *error);

#endif

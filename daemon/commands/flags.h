/* A command's flags, as one table that serves both parsing and --help. */
#ifndef RC_COMMANDS_FLAGS_H
#define RC_COMMANDS_FLAGS_H

#include "daemon/engine/engine.h"

typedef struct rc_flag {
    const char *name;
    const char *value; /* its placeholder; NULL if the flag takes none */
    const char *help;
    bool (*parse)(const char *text, void *target);
    void *target;
} rc_flag;

bool rc_flag_on(const char *text, void *target);      /* bool */
bool rc_flag_text(const char *text, void *target);    /* const char * */
bool rc_flag_seconds(const char *text, void *target); /* double, positive */

enum { RC_FLAGS_PARSED = -1 };

/* Parses a command's own flags, which end with a zeroed one, and those of the engine. Returns
 * RC_FLAGS_PARSED, or the exit status after --help, --version or a complaint. */
int rc_parse_flags(int argc, char **argv, const char *about, const rc_flag *own,
                   rc_engine_options *engine);

/* Prints the complaint and where to find help. Returns RC_EXIT_USAGE. */
int rc_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

/* A command's flags, as one table that serves both parsing and --help. */
#pragma once

#include "daemon/engine/engine.h"

typedef struct rc_flag {
    const char *name;
    const char *value; /* its placeholder; NULL if the flag takes none */
    const char *help;
    bool (*parse)(const char *text, void *target);
    void *target;
} rc_flag;

bool rc_flag_on(const char *text, void *target);       /* bool */
bool rc_flag_text(const char *text, void *target);     /* const char * */
bool rc_flag_seconds(const char *text, void *target);  /* double, positive */
bool rc_flag_rate(const char *text, void *target);     /* double, in Hz */
bool rc_flag_count(const char *text, void *target);    /* int, from 0 to 4096 */
bool rc_flag_positive(const char *text, void *target); /* the same, from 1 */

rc_flag rc_threads_flag(int *threads);
rc_flag rc_data_root_flag(const char **folder);
rc_flag rc_accept_flag(rc_doubts *doubts);

typedef struct rc_command {
    const char *name, *operand, *summary;
    int (*run)(int argc, char **argv);
} rc_command;

/* `commands` ends with a zeroed one. NULL if none has the name. */
const rc_command *rc_command_find(const rc_command *commands, const char *name);

/* What a command takes. A flag named "output" is also -o. */
typedef struct rc_usage {
    const char *about;         /* for --help, with an example */
    const rc_flag *flags;      /* they end with a zeroed one */
    rc_engine_options *engine; /* if set, it takes the engine's flags too */
    bool prefers_cpu;          /* unless --gpu is given */
    const char *operand;       /* if set, it needs one, which --help calls this */
    bool takes_many;
    const rc_command *commands; /* if set, --help lists them */
    /* The operands that were given. */
    char **operands;
    int operand_count;
} rc_usage;

enum { RC_FLAGS_PARSED = -1 };

/* Returns RC_FLAGS_PARSED, or the exit status after --help, --version or a complaint. */
int rc_parse_flags(int argc, char **argv, rc_usage *usage);

/* Prints the complaint and where to find help. Returns RC_EXIT_USAGE. */
int rc_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

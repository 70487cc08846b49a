/* The subcommands. Each gets the arguments from its own name on, and returns the exit status.
 * A result that stdout did not take is noticed by main. */
#ifndef RC_COMMANDS_COMMANDS_H
#define RC_COMMANDS_COMMANDS_H

#include "proto/error.h"

enum { RC_EXIT_OK = 0, RC_EXIT_FAULT = 1, RC_EXIT_USAGE = 2 };

static inline int rc_exit_status(const rc_error *error) {
    return error->status == RC_ERROR_USAGE ? RC_EXIT_USAGE : RC_EXIT_FAULT;
}

typedef struct rc_command {
    const char *name, *operand, *summary;
    int (*run)(int argc, char **argv);
} rc_command;

enum { RC_MOST_COMMANDS = 16 };

/* In the order of --help. They end with a zeroed one. The daemon has no name, and is not listed. */
extern const rc_command rc_commands[];
const rc_command *rc_command_find(const char *name); /* or NULL */

int rc_command_serve(int argc, char **argv);
int rc_command_demo(int argc, char **argv);
int rc_command_inspect(int argc, char **argv);
int rc_command_init(int argc, char **argv);
int rc_command_check(int argc, char **argv);
int rc_command_stats(int argc, char **argv);
int rc_command_preview(int argc, char **argv);
int rc_command_resample(int argc, char **argv);
int rc_command_status(int argc, char **argv);
int rc_command_keygen(int argc, char **argv);

#endif

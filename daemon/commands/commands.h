/* The subcommands. Each gets the arguments from its own name on, and returns the exit status.
 * A result that stdout did not take is noticed by main. */
#pragma once

#include "daemon/commands/flags.h"
#include "daemon/commands/terminal.h"

enum { RC_MOST_COMMANDS = 16 };

/* In the order of --help. They end with a zeroed one. The daemon has no name, and is not listed. */
extern const rc_command rc_commands[];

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

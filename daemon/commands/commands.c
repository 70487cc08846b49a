#include "daemon/commands/commands.h"

const rc_command rc_commands[] = {
    {"demo", "", "write a small dataset, serve it and read it as a trainer would", rc_command_demo},
    {"inspect", "PATH", "show the files' layout, streams and rates, and what looks wrong",
     rc_command_inspect},
    {"init", "PATH", "print a spec for them", rc_command_init},
    {"check", "SPEC", "show a spec's samples, shapes and memory, and every fault",
     rc_command_check},
    {"stats", "SPEC", "write its outputs' statistics", rc_command_stats},
    {"preview", "SPEC", "write a page that shows what the model gets", rc_command_preview},
    {"resample", "PATH", "write a dataset again, on one clock", rc_command_resample},
    {"status", "", "show what the daemons are doing", rc_command_status},
    {"keygen", "NAME", "write a pair of keys, for serving other machines", rc_command_keygen},
    {0},
};

_Static_assert(sizeof rc_commands / sizeof *rc_commands <= RC_MOST_COMMANDS, "raise it");
